#include "inference/upstream/fill_text.h"

#include "lib/prompt/fill.h"

#define N_BYTES 256
#define MAX_MARKERS (FIM_MAX_ENDS + 5)

/* A vocabulary of single bytes and a family's markers, with which the one builder can cut text. */
struct alphabet {
    char bytes[N_BYTES];
    const char *markers[MAX_MARKERS];
    int n_markers;
};

static void alphabet_init(struct alphabet *alphabet, const struct fim_family *family)
{
    *alphabet = (struct alphabet){0};
    for (int byte = 0; byte < N_BYTES; byte++)
        alphabet->bytes[byte] = (char)byte;
    if (!family)
        return;
    const char *markers[MAX_MARKERS] = {family->prefix, family->suffix, family->middle,
                                        family->repository_marker, family->file_marker};
    memcpy(markers + 5, family->ends, FIM_MAX_ENDS * sizeof *markers);
    for (size_t i = 0; i < MAX_MARKERS; i++)
        if (markers[i])
            alphabet->markers[alphabet->n_markers++] = markers[i];
}

static struct piece piece_of(void *context, int32_t token)
{
    const struct alphabet *alphabet = context;
    if (token < N_BYTES)
        return (struct piece){.text = &alphabet->bytes[token], .len = 1};
    const char *marker = alphabet->markers[token - N_BYTES];
    return (struct piece){marker, strlen(marker), .is_control = true};
}

static bool starts_with_marker(const struct alphabet *alphabet, struct span text)
{
    for (int i = 0; i < alphabet->n_markers && (text.text[0] == '<' || text.text[0] == '['); i++)
        if (span_starts_with(text, span_trim(span_of(alphabet->markers[i]))))
            return true;
    return false;
}

/* The server would read a marker in the file as its token, so a space breaks each one up. */
static void encode(void *alphabet, const char *text, size_t len, bool parse_special,
                   struct tokens *out)
{
    for (size_t i = 0; i < len; i++) {
        tokens_add(out, (unsigned char)text[i]);
        if (!parse_special && starts_with_marker(alphabet, (struct span){text + i, len - i}))
            tokens_add(out, ' ');
    }
}

bool fill_text_add(const struct task *task, const struct fim_family *family, size_t context,
                   int bytes_per_token, struct buf *out)
{
    struct alphabet alphabet;
    alphabet_init(&alphabet, family);
    struct vocabulary *vocabulary = vocabulary_new(&(struct tokenizer){
        .context = &alphabet,
        .n_tokens = N_BYTES + alphabet.n_markers,
        .bos = -1,
        .encode = encode,
        .piece = piece_of,
        .family = family,
        .n_per_token = bytes_per_token,
    });
    /* Without healing, an anchor would cut the prefix inside a token. */
    struct task whole = *task;
    whole.fill.prefix =
        xasprintf("%s%s", span_of(task->fill.prefix).text, span_of(task->fill.typed).text);
    whole.fill.typed = NULL;
    struct prompt prompt = {0};
    fill_prompt_build(vocabulary, &whole, MAX(context, FILL_MIN_CONTEXT), &prompt);
    for (size_t i = 0; i < prompt.tokens.count; i++) {
        struct piece piece = piece_of(&alphabet, prompt.tokens.ids[i]);
        buf_add(out, piece.text, piece.len);
    }
    bool truncated = prompt.truncated;
    prompt_release(&prompt);
    free(whole.fill.prefix);
    vocabulary_free(vocabulary);
    return truncated;
}
