/* What Kennel knows of each family of models: how it fills in the middle, and how it chats. The two
 * are apart, since models mix them. A new family is a row in either table, or in both. */
#include "lib/prompt/chat_format.h"
#include "lib/prompt/fim_family.h"

/* The first whose markers a vocabulary has is its family. DeepSeek's bars are U+FF5C, and the low
 * marks U+2581. */
static const struct fim_family fim_families[] = {
    {
        .name = "codegemma",
        .prefix = "<|fim_prefix|>",
        .suffix = "<|fim_suffix|>",
        .middle = "<|fim_middle|>",
        .repository = FIM_REPOSITORY_GEMMA,
        .file_marker = "<|file_separator|>",
        .telltale = "<|file_separator|>",
        .ends = {"<eos>"},
    },
    {
        .name = "granite",
        .prefix = "<|fim_prefix|>",
        .suffix = "<|fim_suffix|>",
        .middle = "<|fim_middle|>",
        .repository = FIM_REPOSITORY_QWEN,
        .repository_marker = "<|reponame|>",
        .file_marker = "<|filename|>",
        .telltale = "<|filename|>",
        .ends = {"<|end_of_text|>", "<|fim_pad|>"},
    },
    {
        .name = "qwen",
        .prefix = "<|fim_prefix|>",
        .suffix = "<|fim_suffix|>",
        .middle = "<|fim_middle|>",
        .repository = FIM_REPOSITORY_QWEN,
        .repository_marker = "<|repo_name|>",
        .file_marker = "<|file_sep|>",
        .ends = {"<|endoftext|>", "<|fim_pad|>", "<|im_end|>"},
    },
    {
        .name = "mellum",
        .prefix = "<fim_prefix>",
        .suffix = "<fim_suffix>",
        .middle = "<fim_middle>",
        .order = FIM_SUFFIX_FIRST,
        .repository = FIM_REPOSITORY_QWEN,
        .file_marker = "<filename>",
        .telltale = "</assistant>",
        .ends = {"<|endoftext|>", "<fim_pad>"},
    },
    {
        .name = "starcoder",
        .prefix = "<fim_prefix>",
        .suffix = "<fim_suffix>",
        .middle = "<fim_middle>",
        .repository = FIM_REPOSITORY_STARCODER,
        .repository_marker = "<repo_name>",
        .file_marker = "<file_sep>",
        .ends = {"<|endoftext|>", "<fim_pad>"},
    },
    {
        .name = "codellama",
        .prefix = " <PRE>",
        .suffix = " <SUF>",
        .middle = " <MID>",
        .ends = {" <EOT>"},
    },
    {
        .name = "deepseek",
        .prefix = "<｜fim▁begin｜>",
        .suffix = "<｜fim▁hole｜>",
        .middle = "<｜fim▁end｜>",
        .ends = {"<｜end▁of▁sentence｜>", "<|EOT|>"},
    },
    {
        .name = "seed-coder",
        .prefix = "<[fim-prefix]>",
        .suffix = "<[fim-suffix]>",
        .middle = "<[fim-middle]>",
        .order = FIM_SUFFIX_FIRST,
        .ends = {"<[end▁of▁sentence]>"},
    },
    {
        .name = "glm",
        .prefix = "<|code_prefix|>",
        .suffix = "<|code_suffix|>",
        .middle = "<|code_middle|>",
        .ends = {"<|endoftext|>", "<|user|>", "<|observation|>"},
    },
    {
        .name = "codestral", /* and Devstral */
        .prefix = "[PREFIX]",
        .suffix = "[SUFFIX]",
        .order = FIM_SUFFIX_FIRST,
        .repository = FIM_REPOSITORY_CODESTRAL,
        .ends = {"</s>"},
    },
};

const struct fim_family *fim_family_at(size_t index)
{
    return index < ARRAY_LEN(fim_families) ? &fim_families[index] : NULL;
}

static const struct call_syntax tagged_object = {
    CALL_AS_OBJECT,
    .outer = {"<tool_call>\n", "\n</tool_call>"},
    .name = {"{\"name\": \"", "\", \"arguments\": "},
    .end = "}",
    .between = "\n",
};
static const struct call_syntax bare_object = {
    CALL_AS_OBJECT,
    .name = {"{\"name\": \"", "\", \"parameters\": "},
    .end = "}",
    .between = "\n",
};
static const struct call_syntax function_tags = {
    CALL_AS_TAGS,
    .outer = {"<tool_call>\n", "\n</tool_call>"},
    .name = {"<function=", ">\n"},
    .key = {"<parameter=", ">"},
    .value = {"\n", "\n</parameter>\n"},
    .end = "</function>",
    .between = "\n",
};
static const struct call_syntax argument_tags = {
    CALL_AS_TAGS,
    .outer = {"<tool_call>"},
    .key = {"<arg_key>", "</arg_key>"},
    .value = {"<arg_value>", "</arg_value>"},
    .end = "</tool_call>",
};
static const struct call_syntax mistral_call = {
    CALL_AS_NAME,
    .outer = {"[TOOL_CALLS]"},
    .name = {"", "[ARGS]"},
};
static const struct call_syntax harmony_call = {
    CALL_AS_NAME,
    .outer = {" to=functions."},
    .name = {"", "<|channel|>commentary json<|message|>"},
    .between = "<|call|><|start|>assistant",
};
static const struct call_syntax gemma_call = {
    CALL_AS_LITERAL,
    .outer = {"<|tool_call>", "<tool_call|>"},
    .name = {"call:"},
    .value = {"<|\"|>", "<|\"|>"},
};

/* The words around a list of tools are those that the models were trained on. */
#define SIGNATURES                                                                                 \
    "You are provided with function signatures within <tools></tools> XML tags:\n<tools>\n"
#define MAY_CALL "# Tools\n\nYou may call one or more functions to assist with the user query.\n\n"
#define RETURN_JSON                                                                                \
    "return a json object with function name and arguments within <tool_call></tool_call> XML "    \
    "tags:\n<tool_call>\n{\"name\": <function-name>, \"arguments\": <args-json-object>}\n"         \
    "</tool_call>"
#define HAVE_ACCESS "# Tools\n\nYou have access to the following functions:\n\n<tools>\n"
#define USE_TAGS                                                                                   \
    "\n</tools>\n\nIf you choose to call a function ONLY reply in the following format with NO "   \
    "suffix:\n\n<tool_call>\n<function=example_function_name>\n<parameter=example_parameter_1>\n"  \
    "value_1\n</parameter>\n<parameter=example_parameter_2>\nThis is the value for the second "    \
    "parameter\nthat can span\nmultiple lines\n</parameter>\n</function>\n</tool_call>\n\n"        \
    "<IMPORTANT>\nReminder:\n- Function calls MUST follow the specified format: an inner "         \
    "<function=...></function> block must be nested within <tool_call></tool_call> XML tags\n"     \
    "- Required parameters MUST be specified\n- You may provide optional reasoning for your "      \
    "function call in natural language BEFORE the function call, but NOT after\n- If there is no " \
    "function call available, answer the question like normal with your current knowledge and do " \
    "not tell the user about function calls\n</IMPORTANT>"

static const struct tool_list qwen_tools = {
    .outer = {MAY_CALL SIGNATURES, "\n</tools>\n\nFor each function call, " RETURN_JSON},
    .between = "\n",
};
static const struct tool_list qwen_coder_tools = {
    .style = TOOL_AS_TAGS, .outer = {HAVE_ACCESS, USE_TAGS}, .between = "\n"};
static const struct tool_list qwen35_tools = {TOOLS_START_SYSTEM, .outer = {HAVE_ACCESS, USE_TAGS},
                                              .between = "\n"};
static const struct tool_list granite_tools = {
    .outer = {"You are a helpful assistant with access to the following tools. You may call one or "
              "more tools to assist with the user query.\n\n" SIGNATURES,
              "\n</tools>\n\nFor each tool call, " RETURN_JSON
              ". If a tool does not exist in the provided list of tools, notify the user that you "
              "do not have the ability to fulfill the request."},
    .between = "\n",
};
static const struct tool_list glm_tools = {
    TOOLS_BEFORE_SYSTEM,
    .outer = {"<|system|>\n" MAY_CALL SIGNATURES,
              "\n</tools>\n\nFor each function call, output the function name and arguments within "
              "the following XML format:\n<tool_call>{function-name}<arg_key>{arg-key-1}</arg_key>"
              "<arg_value>{arg-value-1}</arg_value><arg_key>{arg-key-2}</arg_key><arg_value>"
              "{arg-value-2}</arg_value>...</tool_call>"},
    .between = "\n",
};
static const struct tool_list mistral_tools = {
    TOOLS_AFTER_SYSTEM, .outer = {"[AVAILABLE_TOOLS][", "][/AVAILABLE_TOOLS]"}, .between = ", "};
static const struct tool_list llama_tools = {
    TOOLS_START_USER,
    TOOL_AS_INDENTED_JSON,
    .outer = {"Given the following functions, please respond with a JSON for a function call with "
              "its proper arguments that best answers the given prompt.\n\nRespond in the format "
              "{\"name\": function name, \"parameters\": dictionary of argument name and its "
              "value}.Do not use variables.\n\n",
              "\n\n"},
    .between = "\n\n",
};
static const struct tool_list harmony_tools = {
    .style = TOOL_AS_TYPESCRIPT,
    .outer = {"# Tools\n\n## functions\n\nnamespace functions {\n\n", "} // namespace functions"},
};
static const struct tool_list gemma_tools = {
    .style = TOOL_AS_LITERAL,
    .outer = {"<|tool>declaration:", "<tool|>"},
    .between = "<tool|><|tool>declaration:",
};

static const struct channel_syntax harmony_channels = {
    .header_end = "<|message|>",
    .header_marks = "<|start|><|channel|><|constrain|><|message|>",
    .answer = "<|channel|>final<|message|>",
    .aside = "<|channel|>commentary<|message|>",
    .after_calls = "<|call|>",
};

static const struct sampling_advice gemma_sampling = {1, 0.95, 64};
static const struct sampling_advice qwen_sampling = {0.7, 0.8, 20};
static const struct sampling_advice qwen_reasoning_sampling = {0.6, 0.95, 20};
static const struct sampling_advice llama_sampling = {0.6, 0.9, 0};

#define TURNS(before, between, after)                                                              \
    .system = {before "system" between, after}, .user = {before "user" between, after},            \
    .assistant = {before "assistant" between, after}
#define TOOL_RESPONSE .result = {"\n<tool_response>\n", "\n</tool_response>"}
#define CHATML TURNS("<|im_start|>", "\n", "<|im_end|>\n"), TOOL_RESPONSE
#define QWEN_TOOLS .tools = &qwen_tools, .call = &tagged_object, .before_calls = "\n"
#define CHATML_WITH_JSON                                                                           \
    CHATML, .results = {"<|im_start|>user", "<|im_end|>\n"},                                       \
            .default_system = {"<|im_start|>system", "<|im_end|>"}, QWEN_TOOLS
#define CHATML_WITH_TAGS                                                                           \
    CHATML, .call = &function_tags, .before_calls = "\n\n",                                        \
            .python_values_mark = "args_value is mapping"
#define QWEN_THINK .kept = {"<think>\n", "\n</think>\n\n"}, .none = "<think>\n\n</think>\n\n"
#define LLAMA3                                                                                     \
    TURNS("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>"),                           \
        .result = {"<|start_header_id|>ipython<|end_header_id|>\n\n", "<|eot_id|>"},               \
        .trim = TRIM_ALL, .tools = &llama_tools, .call = &bare_object, .sampling = &llama_sampling
#define LLAMA3_WITH_TOOLS(today)                                                                   \
    LLAMA3, .unless = {"<function="}, .quotes_results = true,                                      \
            .preface_with_tools = "Environment: ipython\n",                                        \
            .preface = "Cutting Knowledge Date: December 2023\nToday Date: " today "\n\n"
#define ANALYSIS "<|channel|>analysis<|message|>"
#define HARMONY_START                                                                              \
    "<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n"       \
    "Knowledge cutoff: 2024-06\nCurrent date: %Y-%m-%d\n\nReasoning: medium\n\n# Valid channels: " \
    "analysis, commentary, final. Channel must be included for every message."

/* The first that matches a template is its format. */
static const struct chat_format chat_formats[] = {
    {
        .name = "qwen3.5", /* and 3.6 */
        .marks = {"<|im_start|>", "<function=", "last_query_index", "<|vision_start|>"},
        .unless = {"reasoning_effort"},
        CHATML_WITH_TAGS,
        .results = {"<|im_start|>user", "<|im_end|>\n"},
        .trim = TRIM_ALL,
        .tools = &qwen35_tools,
        .reasoning = {QWEN_THINK, .gap = GAP_SINCE_QUERY},
        .sampling = &qwen_reasoning_sampling,
    },
    {
        .name = "qwen3-coder",
        .marks = {"<|im_start|>", "<function=", "<parameters>"},
        .unless = {"</think>"},
        CHATML_WITH_TAGS,
        .results = {"<|im_start|>user", "\n<|im_end|>\n"},
        .trim = TRIM_CALLERS,
        .default_system_with_tools = "You are Qwen, a helpful AI assistant that can interact with "
                                     "a computer to solve tasks.",
        .tools = &qwen_coder_tools,
        .sampling = &qwen_sampling,
    },
    {
        .name = "qwen3",
        .marks = {"<|im_start|>", "<args-json-object>", "</think>", "last_query_index"},
        CHATML_WITH_JSON,
        .reasoning = {QWEN_THINK},
        .sampling = &qwen_reasoning_sampling,
    },
    {
        .name = "qwen2.5",
        .marks = {"<|im_start|>", "<args-json-object>", "<tool_response>"},
        .unless = {"</think>", "<function="},
        CHATML_WITH_JSON,
        .sampling = &qwen_sampling,
    },
    {
        .name = "chatml", /* models that never learnt tools get Qwen's form */
        .marks = {"<|im_start|>"},
        .unless = {"tools", "</think>", "<|im_sep|>", "<function="},
        .stands_in = true,
        CHATML_WITH_JSON,
    },
    {
        .name = "granite",
        .marks = {"<|start_of_role|>", "<args-json-object>", "<tool_response>"},
        .unless = {"</think>"},
        TURNS("<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>\n"),
        .results = {"<|start_of_role|>user<|end_of_role|>", "<|end_of_text|>\n"},
        TOOL_RESPONSE,
        .default_system = {"default_system_message = '", "'"},
        .tools_replace_default_system = true,
        .tools = &granite_tools,
        .call = &tagged_object,
        .before_calls = "\n",
        .sampling = &(const struct sampling_advice){0, 1, 0},
    },
    {
        .name = "glm", /* 4.7 and 5 */
        .marks = {"<|observation|>", "[gMASK]<sop>", "</arg_key><arg_value>"},
        .unless = {"reasoning_effort"},
        .start = "[gMASK]<sop>",
        .system = {"<|system|>"},
        .user = {"<|user|>"},
        .assistant = {"<|assistant|>"},
        .results = {"<|observation|>"},
        .result = {"<tool_response>", "</tool_response>"},
        .trim = TRIM_ASSISTANT,
        .tools = &glm_tools,
        .call = &argument_tags,
        .reasoning = {{"<think>", "</think>"}, "</think>", GAP_IN_EVERY_TURN},
        .sampling = &(const struct sampling_advice){1, 0.95, 0},
    },
    {
        .name = "devstral",
        .marks = {"[INST]", "[SYSTEM_PROMPT]", "[TOOL_CALLS]", "[ARGS]"},
        .unless = {"[THINK]", "[CALL_ID]", "[MODEL_SETTINGS]"},
        .system = {"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"},
        .user = {"[INST]", "[/INST]"},
        .assistant = {"", "</s>"},
        .result = {"[TOOL_RESULTS]", "[/TOOL_RESULTS]"},
        .default_system = {"default_system_message = '", "'"},
        .tools = &mistral_tools,
        .call = &mistral_call,
        .sampling = &(const struct sampling_advice){0.15, 1, 0},
    },
    {
        .name = "gpt-oss",
        .marks = {"<|channel|>", "<|start|>developer<|message|>", "<|call|>", "You are ChatGPT"},
        .start = HARMONY_START "<|end|>",
        .start_with_tools = HARMONY_START
        "\nCalls to these tools must go to the commentary channel: 'functions'.<|end|>",
        .system = {"<|start|>developer<|message|>", "<|end|>"},
        .system_text = &(const struct wrap){"# Instructions\n\n", "\n\n"},
        .user = {"<|start|>user<|message|>", "<|end|>"},
        .assistant = {"<|start|>assistant", "<|end|>"},
        .result_name = {"<|start|>functions."},
        .result = {" to=assistant<|channel|>commentary<|message|>", "<|end|>"},
        .quotes_results = true,
        .tools = &harmony_tools,
        .call = &harmony_call,
        .reasoning = {{ANALYSIS, "<|end|><|start|>assistant"},
                      ANALYSIS "<|end|><|start|>assistant",
                      GAP_NEVER,
                      .marks = {"<|channel|>analysis", "<|end|>"}},
        .channels = &harmony_channels,
        .sampling = &(const struct sampling_advice){1, 1, 0},
    },
    {
        .name = "gemma4",
        .marks = {"<|turn>", "<|tool_call>", "<|\"|>", "<|think|>"},
        .system = {"<|turn>system\n", "<turn|>\n"},
        .system_text = &(const struct wrap){0},
        .user = {"<|turn>user\n", "<turn|>\n"},
        .assistant = {"<|turn>model\n", "<turn|>\n"},
        .result_name = {"<|tool_response>response:"},
        .result = {"{value:<|\"|>", "<|\"|>}<tool_response|>"},
        .joins_turns = true,
        .trim = TRIM_ALL_BUT_RESULTS,
        .tools = &gemma_tools,
        .call = &gemma_call,
        .reasoning = {{"<|channel>thought\n", "\n<channel|>"},
                      "<|channel>thought\n<channel|>",
                      GAP_NEVER,
                      .marks = {"<|channel>thought", "<channel|>"},
                      .request = "<|think|>\n"},
        .sampling = &gemma_sampling,
    },
    {
        .name = "gemma3", /* like Seed-Coder, it never learnt tools */
        .marks = {"<start_of_turn>", "first_user_prefix"},
        .unless = {"tools"},
        .system = {"<start_of_turn>user\n", "\n\n"},
        .system_joins_user = true,
        .user = {"<start_of_turn>user\n", "<end_of_turn>\n"},
        .assistant = {"<start_of_turn>model\n", "<end_of_turn>\n"},
        .results = {"<start_of_turn>user", "<end_of_turn>\n"},
        TOOL_RESPONSE,
        .trim = TRIM_ALL,
        QWEN_TOOLS,
        .sampling = &gemma_sampling,
    },
    {
        .name = "seed-coder", /* whose template spells no token */
        .marks = {"utilizing the Seed-Coder model"},
        .unless = {"tools", "</think>"},
        .token = "<[begin▁of▁sentence]>",
        TURNS("<[begin▁of▁sentence]>", "\n", "<[end▁of▁sentence]>"),
        .results = {"<[begin▁of▁sentence]>user", "<[end▁of▁sentence]>"},
        TOOL_RESPONSE,
        .default_system_text =
            "You are an AI programming assistant, utilizing the Seed-Coder model, developed by "
            "ByteDance Seed, and you only answer questions related to computer science. For "
            "politically sensitive questions, security and privacy issues, and other non-computer "
            "science questions, you will refuse to answer.\n\n",
        .trim = TRIM_ALL,
        QWEN_TOOLS,
    },
    {
        .name = "llama3.2",
        .marks = {"<|start_header_id|>", "ipython", "\"parameters\": ", "strftime_now"},
        LLAMA3_WITH_TOOLS("%d %b %Y"),
    },
    {
        .name = "llama3.1",
        .marks = {"<|start_header_id|>", "ipython", "\"parameters\": "},
        LLAMA3_WITH_TOOLS("26 Jul 2024"),
    },
    {
        .name = "llama3",
        .marks = {"<|start_header_id|>"},
        .unless = {"tools"},
        .stands_in = true,
        LLAMA3,
    },
};

const struct chat_format *chat_format_at(size_t index)
{
    return index < ARRAY_LEN(chat_formats) ? &chat_formats[index] : NULL;
}
