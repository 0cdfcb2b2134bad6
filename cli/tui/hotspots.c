#include "cli/tui/hotspots.h"

#include "schema/util/memory.h"

struct hotspot {
    struct area area;
    struct request request;
};

/* There is one screen, and so one set. */
static ARRAY(struct hotspot) hotspots;

void hotspots_clear(void)
{
    hotspots.count = 0;
}

void hotspot_add(struct area area, enum action action, int index)
{
    *ARRAY_PUSH(&hotspots) = (struct hotspot){area, {action, index}};
}

struct request request_for_click(int x, int y)
{
    struct request request = {ACTION_NONE};
    ARRAY_EACH (hotspot, &hotspots)
        if (area_contains(hotspot->area, x, y))
            request = hotspot->request;
    return request;
}
