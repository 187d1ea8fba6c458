/* A forge's address: what is accepted is stored and read back unchanged, and keeps its host. */
#include "tests/fuzz/support/fuzz.h"
#include "webgui/sources/forge_list.h"

FUZZ_TARGET(data, len)
{
    struct err err;
    struct forge_place place, again;
    struct json *body = json_parse(data, len, &err);
    if (body && forge_place_read(body, &place, &err) == 0) {
        REQUIRE(!strpbrk(place.url, "?# ") && !strstr(place.owner, ".."));
        json_set_str(body, "url", place.url);
        json_set_str(body, "owner", place.owner);
        json_set_str(body, "kind", forge_kind_names[place.kind]);
        REQUIRE(forge_place_read(body, &again, &err) == 0);
        REQUIRE(str_eq(place.url, again.url) && str_eq(place.owner, again.owner));
    }
    json_free(body);
}
