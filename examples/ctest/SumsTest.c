/* Mac OS has no exit status and no standard output, so the verdict goes in the file `out` beside the program. */
#include <stdio.h>

int main(void)
{
    FILE *out = fopen("out", "a");

    fputs(2 + 2 == 4 ? "OK\n" : "2 + 2 is wrong\n", out);
    return fclose(out);
}
