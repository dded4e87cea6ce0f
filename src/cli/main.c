#include <stdio.h>

int main(void)
{
    puts("stint " STINT_VERSION);
    return 0;
}
