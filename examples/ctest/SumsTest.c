/* Mac OS has no exit status and no standard output, so the verdict goes in the file `out` beside the program. */
#include <stdio.h>

static FILE *out;
static int passed, failed;

static void check(const char *name, int holds)
{
    fprintf(out, "%s %s\n", name, holds ? "OK" : "FAILED");
    fflush(out); /* So that a later crash does not lose the line. */
    if (holds) passed++; else failed++;
}

int main(void)
{
    out = fopen("out", "a");
    check("test_add", 2 + 2 == 4);
    check("test_subtract", 2 - 2 == 0);

    /* The summary comes last. It shows that the program did not stop half-way. */
    fprintf(out, "%d passed, %d failed\n", passed, failed);
    return fclose(out);
}
