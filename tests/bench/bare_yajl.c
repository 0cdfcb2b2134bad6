/* The least that reading a JSON file can cost: yajl over stdin, with no callbacks. */
#include <stdio.h>
#include <yajl/yajl_parse.h>

int main(void)
{
    static unsigned char chunk[256 * 1024];
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, stdin));)
        if (yajl_parse(parser, chunk, count) != yajl_status_ok)
            return 1;
    return yajl_complete_parse(parser) != yajl_status_ok;
}
