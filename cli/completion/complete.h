/* `memprof --complete WORD...`, which the shells' completion scripts call. */
#pragma once

/* `words` follow "memprof" on the command line, and the last, perhaps empty, is being typed.
 * The first line printed says what can go there: "files", "programs" or "words". Each line after
 * "words" is a whole word, a tab and its description. Changes `words`, but never the database. */
void complete_last_word(int count, char **words);
