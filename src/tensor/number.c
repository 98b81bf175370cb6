#include "tensor/number.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Whatever stands between the first two runs of digits is the locale's decimal separator. */
static number_text with_decimal_point(number_text number)
{
    static const char digits[] = "0123456789";
    char *separator = number.text + strcspn(number.text, digits);
    separator += strspn(separator, digits);
    const char *fraction = separator + strcspn(separator, digits);
    if (*fraction != '\0') {
        *separator = '.';
        memmove(separator + 1, fraction, strlen(fraction) + 1);
    }
    return number;
}

number_text number_scientific(double value)
{
    number_text number = {"nan"}; /* printf would show its sign */
    if (!isnan(value))
        snprintf(number.text, sizeof number.text, "%.2e", value);
    return with_decimal_point(number);
}

number_text number_fixed(double value, int decimals)
{
    number_text number;
    snprintf(number.text, sizeof number.text, "%.*f", decimals, value);
    return with_decimal_point(number);
}
