/* The SQLite export of torch_npu or msprof. Its tables and columns vary between releases. */
#pragma once

#include "schema/query.h"

/* For a query's text: the string that an id column stands for, or ''. */
#define STRING_OF(id) "coalesce((SELECT value FROM STRING_IDS WHERE id = " id "), '')"

/* Opens it, gzipped or not, so that neither it nor its folder changes. Errors name the file. */
bool export_open(const char *path, sqlite3 **db, struct error *error);

/* Closes `db`, and where not `ok` says in `error` which file it was. Gives `ok`. */
bool export_close(sqlite3 *db, const char *path, bool ok, struct error *error);

bool export_has_column(sqlite3 *db, const char *table, const char *column);

bool database_is_export(const char *path);
