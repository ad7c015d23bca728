/* A C11 program that is built against the installed library. */
#include <pairscore.h>
#include <stdio.h>

int main(void)
{
    const double target[] = {1, 2, 3}, prediction[] = {2, 2, 1};
    struct pairscore_pair pair = {.target = pairscore_vector(target, 3),
                                  .prediction = pairscore_vector(prediction, 3)};
    struct pairscore_result result;
    struct pairscore_error error;
    struct pairscore *client = pairscore_connect(NULL, &error);
    bool is_scored = client && pairscore_score(client, &pair, &result, &error);

    if (is_scored)
        printf("%.17g\n", result.score);
    else
        fprintf(stderr, "%s\n", error.message);
    pairscore_close(client);
    return !is_scored;
}
