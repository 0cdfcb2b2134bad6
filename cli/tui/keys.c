#include "cli/tui/keys.h"

#include "cli/tui/terminal.h"
#include "schema/util/memory.h"

const struct binding bindings[] = {
    {"Views", ACTION_NEXT_VIEW, {TAB_KEY}, "next view"},
    {NULL, ACTION_PREVIOUS_VIEW, {BACK_TAB_KEY}, "previous view"},
    {NULL, ACTION_GO_TO_VIEW, {'1', '2', '3', '4', '5', '6', '7'}, "go to that view"},
    {NULL, ACTION_OPEN, {ENTER_KEY}, "open the selection"},
    {NULL, ACTION_BACK, {ESCAPE_KEY}, "back, or clear filter"},
    {NULL, ACTION_CLOSE, {'q'}, "back, or else quit"},
    {NULL, ACTION_QUIT, {'Q', CONTROL('c')}, "quit"},
    {NULL, ACTION_HELP, {'?', 'h', F1_KEY}, "this help"},
    {NULL, ACTION_REDRAW, {CONTROL('l')}, "redraw the screen"},

    {"Moving", ACTION_UP, {UP_KEY, 'k'}, "previous row or point"},
    {NULL, ACTION_DOWN, {DOWN_KEY, 'j'}, "next row or point"},
    {NULL, ACTION_LEFT, {LEFT_KEY}, "left, or fold"},
    {NULL, ACTION_RIGHT, {RIGHT_KEY}, "right, or unfold"},
    {NULL, ACTION_PAGE_UP, {PAGE_UP_KEY}, "page up"},
    {NULL, ACTION_PAGE_DOWN, {PAGE_DOWN_KEY, ' '}, "page down"},
    {NULL, ACTION_FIRST, {HOME_KEY, 'g'}, "first"},
    {NULL, ACTION_LAST, {END_KEY, 'G'}, "last"},
    {NULL, ACTION_EXPAND, {'+', '='}, "unfold, or zoom in"},
    {NULL, ACTION_COLLAPSE, {'-'}, "fold, or zoom out"},

    {"Tables", ACTION_SEARCH, {'/'}, "search"},
    {NULL, ACTION_NEXT_MATCH, {'n'}, "next match"},
    {NULL, ACTION_PREVIOUS_MATCH, {'N'}, "previous match"},
    {NULL, ACTION_FILTER, {'\\', F4_KEY}, "filter by name"},
    {NULL, ACTION_SORT_RIGHT, {'>', F6_KEY}, "sort by next column"},
    {NULL, ACTION_SORT_LEFT, {'<'}, "sort by previous one"},
    {NULL, ACTION_REVERSE, {'I'}, "reverse the order"},

    {"Layers", ACTION_TREE, {'t'}, "tree or flat ranking"},
    {NULL, ACTION_GROUP, {'b'}, "by class, op or kernel"},
    {NULL, ACTION_REPEATS, {'r'}, "fold repeated blocks"},
    {NULL, ACTION_PHASE, {'p'}, "forward, backward, all"},
    {NULL, ACTION_EDIT, {'e', 'E'}, "edit line; library's"},

    {"Data", ACTION_STEP_KIND, {'K'}, "next kind of step"},
    {NULL, ACTION_RANK, {'R'}, "next rank"},
    {NULL, ACTION_SESSIONS, {'s'}, "pick a session"},
    {NULL, ACTION_COMPARE, {'d'}, "diff against a session"},
    {NULL, ACTION_NOTES, {'i'}, "session's notes"},
    {NULL, ACTION_ON_CHIP, {'m'}, "tensors, then matmuls"},
    {NULL, ACTION_COLLECTIVES, {'c'}, "collectives"},
    {NULL, ACTION_MEMORY, {'M'}, "what is in memory"},
    {NULL, ACTION_SQL, {':'}, "run an SQL query"},
};

const size_t binding_count = COUNT_OF(bindings);

struct request request_for_key(int key)
{
    for (size_t i = 0; i < binding_count; i++)
        for (int place = 0; place < MAX_BOUND_KEYS && bindings[i].keys[place]; place++)
            if (bindings[i].keys[place] == key)
                return (struct request){bindings[i].action, place};
    return (struct request){ACTION_NONE};
}

const char *action_key_label(enum action action)
{
    for (size_t i = 0; i < binding_count; i++)
        if (bindings[i].action == action)
            return key_label(bindings[i].keys[0]);
    return NULL;
}
