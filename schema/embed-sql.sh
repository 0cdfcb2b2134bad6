#!/bin/sh
# Prints the C source that defines the arrays declared in schema/sql_files.h.
set -eu
export LC_ALL=C

embed() {
    echo "const char *const $1[] = {"
    for file in "$2"/*.sql; do
        sed -e 's/[\\"?]/\\&/g' -e 's/.*/    "&\\n"/' "$file"
        echo "    ,"
    done
    echo "    0};"
}

echo '#include "schema/sql_files.h"'
embed migration_scripts schema/migrations
embed derived_scripts schema/derived
