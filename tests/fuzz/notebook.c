/* Notebooks: the cells are whole lines of text, and a refusal changes nothing. */
#include "sources/notebook.h"
#include "tests/fuzz/support/fuzz.h"

FUZZ_MUTATES_JSON
FUZZ_TARGET(data, len)
{
    struct err err;
    struct buf text = {0};
    buf_add(&text, data, len);
    if (notebook_to_cells(&text, &err) < 0) {
        REQUIRE(text.len == len && memcmp(buf_str(&text), data, len) == 0);
    } else if (text.len > 0) {
        REQUIRE(str_starts_with(text.data, NOTEBOOK_CELL_MARK));
        REQUIRE(strlen(text.data) == text.len && str_ends_with(text.data, "\n"));
    }
    buf_release(&text);
}
