#include "webgui/dialects/unsupported.h"

#define ALL (~0U)
#define OPENAI (API_OPENAI_TEXT | API_OPENAI_CHAT)
#define OLLAMA (API_OLLAMA_GENERATE | API_OLLAMA_CHAT)
#define CHATS (API_OPENAI_CHAT | API_RESPONSES | API_MESSAGES | API_OLLAMA_CHAT)
#define ALL_BUT(apis) (~(unsigned)(apis))

#define NO_SAMPLER "Kennel samples by temperature, top_k, top_p, min_p and penalties"
#define NO_FORMAT "this API has another field for a format"
#define NOT_HERE "this route has no such feature"

static const struct {
    const char *keys; /* with spaces between */
    unsigned apis;    /* that refuse them */
    const char *why;
    const char *neutral; /* values as JSON, with spaces between; NULL is false or 0 */
} rules[] = {
    {"grammar ebnf regex guided_grammar guided_regex guided_choice structured_outputs "
     "structural_tag",
     ALL, "Kennel enforces only a JSON Schema, which has \"enum\" and \"pattern\""},
    {"functions", ALL, "\"tools\" replaces it"},
    {"function_call", ALL, "\"tool_choice\" replaces it", "false \"auto\" \"none\""},
    {"mirostat dynatemp_range dry_multiplier xtc_probability top_a use_beam_search", ALL,
     NO_SAMPLER},
    {"typical_p typ_p tfs_z length_penalty", ALL, NO_SAMPLER, "1"},
    {"top_n_sigma", ALL, NO_SAMPLER, "-1 0"},
    {"repeat_last_n", ALL, "the repeat penalty always looks at 64 tokens", "64"},
    {"min_tokens min_new_tokens", ALL, "only \"ignore_eos\" keeps a reply from ending"},
    {"stop_token_ids stop_regex include_stop_str_in_output no_stop_trim", ALL,
     "a reply ends before a string in \"stop\""},
    {"bad_words allowed_token_ids", ALL, "\"logit_bias\" bans and favours tokens"},
    {"skip_special_tokens", ALL, "a reply never spells out a control token", "true"},
    {"prompt_logprobs", ALL, "\"echo\" with \"logprobs\" scores a prompt"},
    {"truncate_prompt_tokens", ALL, "Kennel cuts only a fill"},
    {"chat_template template", ALL, "a model's own format is used, or none for a raw prompt"},
    {"documents system_prompt", ALL, "such text belongs in the prompt or the messages"},
    {"lora lora_path", ALL, "an adapter is named in \"model\", as MODEL:NAME"},
    {"audio images image_data multimodal_data", ALL, "Kennel reads and writes only text"},
    {"modalities", ALL, "Kennel writes only text", "[\"text\"]"},
    {"mcp_servers container web_search_options", ALL, "Kennel runs no tools itself"},
    {"previous_response_id conversation background", ALL,
     "Kennel stores nothing, so a request must hold the whole conversation"},
    {"prompt", API_RESPONSES, "Kennel stores no prompts"},
    {"context", API_OLLAMA_GENERATE, "a conversation goes to /api/chat"},

    /* What one API has, sent to another. */
    {"n best_of", ALL_BUT(OPENAI), NOT_HERE, "0 1"},
    {"best_of", API_OPENAI_CHAT, NOT_HERE, "0 1"},
    {"echo", ALL_BUT(API_OPENAI_TEXT), NOT_HERE},
    {"logprobs top_logprobs", ALL_BUT(OPENAI | OLLAMA), NOT_HERE},
    {"suffix", ALL_BUT(API_OPENAI_TEXT | API_OLLAMA_GENERATE), NOT_HERE},
    {"tools", ALL_BUT(CHATS), NOT_HERE},
    {"continue_final_message", ALL_BUT(API_OPENAI_CHAT | API_OLLAMA_CHAT | API_MESSAGES), NOT_HERE},
    {"system", OPENAI | API_RESPONSES | API_OLLAMA_CHAT, "it belongs among the messages"},
    {"response_format", ALL_BUT(OPENAI), NO_FORMAT, "{\"type\":\"text\"}"},
    {"guided_json", ALL_BUT(OPENAI), NO_FORMAT},
    {"json_schema", ALL_BUT(OPENAI | API_LLAMA), NO_FORMAT},
    {"format", ALL_BUT(OLLAMA), NO_FORMAT},
};

static bool has_word(const char *words, const char *word)
{
    size_t len = strlen(word);
    for (const char *at = words; len && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && strchr(" ", at[len]))
            return true;
    return false;
}

static bool asks_for_nothing(const struct json *value, const char *neutral)
{
    struct buf text = {0};
    json_print(&text, value);
    bool is_idle = has_word("null \"\" [] {}", text.data) ||
                   has_word(neutral ? neutral : "false 0", text.data);
    buf_release(&text);
    return is_idle;
}

int unsupported_check(const struct json *fields, enum api api, struct err *err)
{
    JSON_EACH (field, api && json_type(fields) == JSON_OBJECT ? fields : NULL) {
        for (size_t i = 0; i < ARRAY_LEN(rules); i++)
            if ((rules[i].apis & api) && has_word(rules[i].keys, json_key(field)) &&
                !asks_for_nothing(field, rules[i].neutral))
                return fail_invalid(
                    err, "\"%.60s\" is not supported: %s" REMEDY "send the request without it",
                    json_key(field), rules[i].why);
    }
    return 0;
}
