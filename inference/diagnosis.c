#include "inference/diagnosis.h"

#include "lib/common/units.h"
#include "lib/plan/oom.h"

struct known_failure {
    const char *signs[6]; /* in the engine's words; then NULL */
    const char *cause, *remedy;
};

#define GET_IT_AGAIN "Download or copy the file again, then retry."

static const struct known_failure known_failures[] = {
    {{"has invalid ggml type", "unsupported tensor type", "of type DEPRECATED", "REMOVED, use"},
     "holds a tensor type that this engine does not support",
     "Choose another quantization of the model, such as Q8_0 or Q4_K_M."},
    {{"unknown model architecture", "unknown pre-tokenizer type", "unknown tokenizer"},
     "is of an architecture that this engine does not know",
     "Choose another model, or build Kennel with a newer engine (LLAMA_PREFIX)."},
    {{"failed to open"},
     "cannot be opened",
     "Check that the file is there and that Kennel's user may read it, then retry."},
    {{"invalid magic"}, "is not a GGUF file", GET_IT_AGAIN},
    {{"not within the file bounds", "failed to read", "unexpectedly reached end of file"},
     "is truncated or damaged",
     GET_IT_AGAIN},
    {{"does not divide n_embd_head"},
     "has attention heads that a quantized KV cache cannot hold",
     "Give the model a smaller context, so that its cache need not be quantized."},
};

static const struct known_failure unknown_failure = {
    .cause = "was refused by the engine",
    .remedy = "Check the file against its source, or choose another model."};

static const struct known_failure *recognize(const char *complaints, const char **line)
{
    for (size_t i = 0; i < ARRAY_LEN(known_failures); i++) {
        for (const char *const *sign = known_failures[i].signs; *sign; sign++) {
            const char *found = strstr(complaints, *sign);
            if (!found)
                continue;
            const char *line_end = memrchr(complaints, '\n', (size_t)(found - complaints));
            *line = line_end ? line_end + 1 : complaints;
            return &known_failures[i];
        }
    }
    *line = *complaints ? complaints : "it gave no reason";
    return &unknown_failure;
}

static void report_lack_of_memory(const struct oom_evidence *evidence, const char *doing,
                                  struct model_status *status)
{
    status->phase = PHASE_OUT_OF_MEMORY;
    status->wanted_bytes = evidence->wanted_bytes;
    err_set(&status->failure, ERR_OUT_OF_MEMORY, "the %s could not give %s while %s (%s)",
            evidence->on_gpu ? "GPU" : "host",
            evidence->wanted_bytes ? format_size(evidence->wanted_bytes).text : "more memory",
            doing, evidence->line);
    err_advise(&status->failure, "Free some memory, or choose a smaller context or model.");
}

void diagnose_engine_failure(const char *complaints, const char *doing, const char *path,
                             struct model_status *status)
{
    struct oom_evidence evidence;
    const char *line;
    const struct known_failure *failure = recognize(complaints, &line);
    /* A damaged header can ask for any amount, so what is wrong with the file comes first. */
    if (failure == &unknown_failure && oom_recognize(complaints, &evidence)) {
        report_lack_of_memory(&evidence, doing, status);
        return;
    }
    status->phase = PHASE_FAILED;
    err_set(&status->failure, ERR_MODEL_INVALID, "%s %s (while %s: %.*s)", path, failure->cause,
            doing, (int)strcspn(line, "\n"), line);
    err_advise(&status->failure, "%s", failure->remedy);
}
