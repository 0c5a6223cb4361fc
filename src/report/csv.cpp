#include "report/csv.h"

#include <string.h>

void csv_text(FILE *out, const char *text)
{
    fputc('"', out);
    char first = text[strspn(text, " \t\r\n")];
    if (*text == '\'' || (first && strchr("=+-@", first))) fputc('\'', out);
    for (; *text; text++) {
        if (*text == '"') fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}
