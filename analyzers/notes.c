#include "analyzers/notes.h"

#include "schema/util/format.h"

void analysis_note(const struct run *run, enum severity severity, const char *format, ...)
{
    char *text;
    FORMAT_NEW(text, format);
    int64_t id = known_from_real(rows_take_real(
        run->rows,
        query_begin(run->db, "SELECT count(*) + 1 FROM derived_note WHERE session_id = ?", "i",
                    run->session_id)));
    ROW_WRITE(run->rows, "INSERT OR IGNORE INTO derived_note", "", SET(id, id),
              SET(severity, severity_name(severity)), SET(text, text));
    free(text);
}
