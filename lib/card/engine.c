#include "lib/card/engine.h"

#include "lib/common/paths.h"

static const char *const names[N_ENGINES] = {"auto", "kennel", "llama-server", "vllm", "upstream"};

const char *engine_name(enum engine engine)
{
    return names[engine];
}

int engine_from_name(const char *name, enum engine *engine, struct err *err)
{
    int index = str_index(names, N_ENGINES, name);
    if (index < 0)
        return fail_invalid(
            err, "\"%.60s\" is not an engine" REMEDY "use auto, kennel, llama-server or vllm",
            name ? name : "");
    *engine = index;
    return 0;
}

/* Only Kennel's own worker has drafts and adapters. A model that completes code and never learnt
 * tools would lose those and gain nothing. */
static bool is_better_at_home(const struct card *card, unsigned roles)
{
    return (roles & ROLE_BIT(ROLE_COMPLETION)) && card->fim_family[0] &&
           card->misfit == MISFIT_TOOLS && !card->lists_tools;
}

enum engine engine_choose(const struct card *card, unsigned roles, bool has_llama_server)
{
    if (card->misfit == MISFIT_ARCHITECTURE)
        return ENGINE_LLAMA_SERVER;
    bool moves = card->misfit != MISFIT_NONE && (roles & ROLE_BIT(ROLE_CHAT)) && has_llama_server &&
                 !is_better_at_home(card, roles);
    return moves ? ENGINE_LLAMA_SERVER : ENGINE_KENNEL;
}

const char *engine_choice_note(const struct card *card, unsigned roles, enum engine chosen)
{
    if (card->misfit == MISFIT_ARCHITECTURE)
        return "Served by llama-server: Kennel's own engine does not know its architecture, so "
               "its memory plan is an estimate.";
    if (card->misfit == MISFIT_NONE || !(roles & ROLE_BIT(ROLE_CHAT)))
        return NULL;
    if (chosen == ENGINE_KENNEL)
        return card->misfit == MISFIT_STATE
                   ? NULL
                   : "Kennel's own worker does not handle its chat template in full: for tool "
                     "calls, set its engine to llama-server.";
    return card->misfit == MISFIT_STATE
               ? "Served by llama-server: its architecture is hybrid or recurrent, and Kennel's "
                 "own worker cannot rewind such a model's cache."
               : "Served by llama-server: Kennel's own worker does not handle its chat template.";
}

bool llama_server_is_packaged(void)
{
    return str_empty(getenv(LLAMA_SERVER_VARIABLE));
}

char *llama_server_path(void)
{
    if (!llama_server_is_packaged())
        return xasprintf("%s", getenv(LLAMA_SERVER_VARIABLE));
    char *bin = bin_dir(), *path = xasprintf("%s/../engine/bin/llama-server", bin);
    free(bin);
    return path;
}
