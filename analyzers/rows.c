#include "analyzers/rows.h"

#include <stdarg.h>

const char *rows_keep(struct intern_table *texts, const char *text)
{
    return text ? intern_key(texts, intern_text(texts, text, NULL)) : NULL;
}

void rows_scan(const struct query *query, struct intern_table *texts, const char *types, ...)
{
    va_list fields;
    va_start(fields, types);
    for (int column = 0; types[column]; column++) {
        if (types[column] == 't')
            *va_arg(fields, const char **) = rows_keep(texts, query_text(query, column));
        else if (types[column] == 'b')
            *va_arg(fields, bool *) = query_integer(query, column) > 0;
        else
            *va_arg(fields, double *) = query_real(query, column);
    }
    va_end(fields);
}

double sum_known(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

double ratio_of(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}
