/* What each rule's findings are called, and how its figures are put into words. */
#pragma once

#include "analyzers/advice/rule.h"

/* Sets the item's summary and evidence from its rule, variant and figures. */
void word_item(struct item *item);
