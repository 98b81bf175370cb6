/* Numbers as text, with a decimal point whatever locale the host program has set. */
#pragma once

typedef struct {
    char text[32];
} number_text;

/* As Python's format ".2e": "1.50e+03", "inf" or "nan". */
number_text number_scientific(double value);

/* As Python's format ".Nf", for a value below 1e20. */
number_text number_fixed(double value, int decimals);
