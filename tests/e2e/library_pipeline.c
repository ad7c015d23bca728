/* library_pipeline.c: pipelines the methods in its arguments, and prints each one's outcome. */
#include <pairscore.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct pairscore_error error;
    struct pairscore *client = pairscore_connect(NULL, &error);

    if (!client)
        return 1;
    for (int i = 1; i < argc; i++)
        pairscore_send(client, pairscore_request(argv[i]));
    for (int i = 1; i < argc; i++) {
        struct pairscore_value *result = pairscore_receive(client, &error);

        puts(result ? "ok" : error.code);
        pairscore_free(result);
    }
    pairscore_close(client);
    return 0;
}
