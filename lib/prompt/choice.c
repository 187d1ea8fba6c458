#include "lib/prompt/choice.h"

struct choice choice_for(const struct hole *hole)
{
    struct choice choice = {.scope_end = NOWHERE};
    /* On an empty line, what the file lacks may be enough of a suggestion, or better than one. */
    if (span_is_blank(hole->before) && !hole->pushes_line_down && hole->above.familiar) {
        choice.empty = seam_at_line_end(hole, &hole->above, hole->before, hole->before.len);
        choice.may_withhold = hole_has_body(hole) || choice.empty.cost != SEAM_PERFECT;
    }
    return choice;
}

void choice_release(struct choice *choice)
{
    for (size_t i = 0; i < choice->n_seams; i++)
        free(choice->seams[i].mending);
    free(choice->seams);
    free(choice->empty.mending);
    *choice = (struct choice){0};
}

void choice_add(struct choice *choice, struct seam seam)
{
    *ARRAY_PUSH(choice->seams, choice->n_seams) = seam;
}

unsigned choice_last_cost(const struct choice *choice)
{
    return choice->n_seams > 0 ? choice->seams[choice->n_seams - 1].cost : SEAM_PERFECT;
}

const struct seam *choice_cheapest(const struct choice *choice, size_t limit)
{
    const struct seam *best = NULL;
    for (size_t i = 0; i < choice->n_seams; i++)
        if (choice->seams[i].end <= limit && (!best || choice->seams[i].cost <= best->cost))
            best = &choice->seams[i];
    return best;
}

static bool needs_head(const struct hole *hole)
{
    return hole->above.familiar && !hole->pushes_line_down && hole_has_body(hole);
}

const struct seam *choice_make(struct choice *choice, const struct hole *hole, struct span text,
                               size_t limit, bool ended)
{
    const struct seam *best = choice_cheapest(choice, limit);
    const struct seam *in_scope = choice_cheapest(choice, MIN(limit, choice->scope_end));
    if (in_scope && in_scope->cost / SEAM_FAULT == best->cost / SEAM_FAULT && best->cost > 0)
        best = in_scope;
    if (best && best->cost < SEAM_FAULT)
        return best;

    /* Nothing fits whole. In order: what the file lacks, a piece, nothing, or the least faulty. */
    if (choice->empty.cost == SEAM_MENDED)
        return &choice->empty;
    if (!ended && needs_head(hole)) {
        choice->piece.end = seam_leading_on(hole, span_first_line(span_head(text, limit)));
        if (choice->piece.end > 0)
            return &choice->piece;
    }
    return choice->may_withhold && hole_has_body(hole) ? NULL : best;
}

bool choice_may_drop_first_line(const struct choice *choice, const struct hole *hole)
{
    return choice->may_withhold || needs_head(hole);
}
