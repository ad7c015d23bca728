/* library_forker.c: a forked child closes the inherited client, and the parent then uses it. */
#include <pairscore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    struct pairscore_error error;
    struct pairscore *client = pairscore_connect(NULL, &error);

    if (fork() == 0) {
        pairscore_close(client);
        _exit(0);
    }
    wait(NULL);

    /* token.add is never retried, so a reconnection cannot hide a broken connection. */
    struct pairscore_request *request = pairscore_request("token.add");
    pairscore_put_text(request, "name", "parent");
    pairscore_put_text(request, "role", "read");
    struct pairscore_value *token = pairscore_call(client, request, &error);
    puts(token ? "ok" : error.message);
    pairscore_free(token);
    pairscore_close(client);
    return 0;
}
