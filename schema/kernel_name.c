#include "schema/kernel_name.h"

#include "schema/facts.h"
#include "schema/util/memory.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

/* From libstdc++, whose header for it is C++. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

/* Launchers that only run their template argument, which is then the whole name. */
static const char *const launchers[] = {"Kernel", "Kernel2", "device_kernel", "kentry", NULL};

/* Loops that many ops share. The functor that tells them apart is kept. */
static const char *const shared_loops[] = {
    "*elementwise_kernel*",    "reduce_kernel", "multi_tensor_apply_kernel",
    "tensor_kernel_scan_*",    "cunn_SoftMax*", "kernelPointwiseApply?",
    "*distribution_*_kernel*", "kernel",        NULL};

/* Template arguments that are no functor, or only adapt one. */
static const char *const untelling[] = {
    "void",     "const",          "bool",          "true",          "false",
    "char",     "signed",         "unsigned",      "short",         "int",
    "long",     "float",          "double",        "complex",       "Half",
    "BFloat16", "Float8_*",       "__half",        "__nv_*",        "array",
    "Array",    "OpaqueType",     "unnamed",       "lambda",        "operator",
    "enable_*", "gpu_*",          "*UnaryFunctor", "BinaryFunctor", "*aryOp*Functor",
    "ReduceOp", "func_wrapper_t", "TensorList*",   "_GLOBAL_*",     NULL};

struct word {
    char text[256];
    bool is_scope;    /* "::" follows it */
    bool is_argument; /* it stands in a template's argument list */
};

struct scanner {
    const char *next;
    int template_depth;
    int parenthesis_depth;
    bool mangled;
};

static bool is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0;
}

char *kernel_name_demangle(const char *name)
{
    char *demangled = is_mangled(name) ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    return demangled ? demangled : text_copy(name);
}

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static void take_word(struct scanner *scanner, size_t length, struct word *word)
{
    *word = (struct word){.is_argument = scanner->template_depth > 0};
    memcpy(word->text, scanner->next, length < sizeof word->text ? length : sizeof word->text - 1);
    scanner->next += length;
}

/* The words outside parentheses, up to the function's parameters. */
static bool next_demangled_word(struct scanner *scanner, struct word *word)
{
    for (char character; (character = *scanner->next);) {
        size_t length = 0;
        while (is_word_character(scanner->next[length]))
            length++;
        if (length && !scanner->parenthesis_depth && !isdigit((unsigned char)character)) {
            take_word(scanner, length, word);
            word->is_scope = *scanner->next == ':';
            return true;
        }
        scanner->parenthesis_depth += (character == '(') - (character == ')');
        if (!scanner->parenthesis_depth)
            scanner->template_depth += (character == '<') - (character == '>');
        scanner->next += length ? length : 1;
    }
    return false;
}

/* The demangler gives up on names that are cut short or very long. Their words are still there,
 * each after its length, and an 'I' after a word opens template arguments. */
static bool next_mangled_word(struct scanner *scanner, struct word *word)
{
    while (*scanner->next) {
        const char *start = scanner->next;
        if (!isdigit((unsigned char)*start)) {
            /* Literals ("Li128E") and substitutions ("S0_") hold digits that are no lengths. */
            bool is_literal = start[0] == 'L' && islower((unsigned char)start[1]);
            bool is_substitution = start[0] == 'S' && !islower((unsigned char)start[1]);
            size_t skipped = is_literal        ? strcspn(start, "E")
                             : is_substitution ? strcspn(start, "_")
                                               : 1;
            scanner->next += skipped;
            continue;
        }
        char *end;
        size_t length = strtoul(start, &end, 10);
        scanner->next = end;
        take_word(scanner, strnlen(end, length), word);
        word->is_scope = isdigit((unsigned char)*scanner->next);
        if (!word->is_argument && !word->is_scope && *scanner->next != 'I')
            scanner->next = "";
        scanner->template_depth += *scanner->next == 'I';
        return true;
    }
    return false;
}

static bool next_word(struct scanner *scanner, struct word *word)
{
    return scanner->mangled ? next_mangled_word(scanner, word) : next_demangled_word(scanner, word);
}

/* "Memcpy HtoD (Pageable -> Device)" and "Default/net(1)/Conv2D-op12" are not. */
static bool is_cpp_signature(const char *name)
{
    if (strncmp(name, "void ", 5) == 0 || strncmp(name, "(anonymous namespace)::", 23) == 0 ||
        strncmp(name, "<unnamed>::", 11) == 0)
        return true;
    const char *bracket = name;
    while (is_word_character(*bracket) || *bracket == ':')
        bracket++;
    return bracket > name && (*bracket == '<' || *bracket == '(') &&
           strchr(">)", name[strlen(name) - 1]);
}

/* AMD's matmuls list a hundred tuning parameters after their layout, types and macro tile:
 * "Cijk_Ailk_Bljk_BBS_BH_MT64x32x256_MI16x16x1_SN_LDSB0_...". */
static const char *end_of_tensile_tile(const char *name)
{
    const char *tile = strncmp(name, "Cijk_", 5) == 0 ? strstr(name, "_MT") : NULL;
    return tile ? strchr(tile + 1, '_') : NULL;
}

char *kernel_name_shorten(const char *full_name)
{
    if (strcmp(full_name, COPY_FROM_PAGEABLE) == 0 || strcmp(full_name, COPY_FROM_PINNED) == 0)
        return text_copy(COPY_TO_DEVICE);
    const char *tile_end = end_of_tensile_tile(full_name);
    if (tile_end)
        return text_format("%.*s", (int)(tile_end - full_name), full_name);
    struct scanner scanner = {full_name, .mangled = is_mangled(full_name)};
    if (!scanner.mangled && !is_cpp_signature(full_name))
        return text_copy(full_name);

    /* The function is the last word outside all brackets: a return type comes before it. */
    struct word word, function = {0}, functor = {0};
    while (next_word(&scanner, &word)) {
        if (!word.is_argument) {
            function = word;
            functor = (struct word){0};
        } else if (!functor.text[0] && !word.is_scope && !matches_any(untelling, word.text)) {
            functor = word;
        }
    }
    if (functor.text[0] && matches_any(launchers, function.text))
        return text_copy(functor.text);
    if (functor.text[0] && matches_any(shared_loops, function.text))
        return text_format("%s<%s>", function.text, functor.text);
    return text_copy(function.text[0] ? function.text : full_name);
}
