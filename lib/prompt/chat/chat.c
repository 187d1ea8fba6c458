/* Chooses the format, opens the assistant's turn, and turns the layout into text or tokens. */
#include "lib/prompt/chat/chat.h"

#include "lib/prompt/chat/layout.h"

#define CHATML_TURN "<|im_start|>"
#define LLAMA3_TURN "<|start_header_id|>"

static bool has_tokens(const struct vocabulary *vocabulary, const char *one, const char *other)
{
    return vocabulary_find(vocabulary, one) != NO_TOKEN &&
           vocabulary_find(vocabulary, other) != NO_TOKEN;
}

/* A template that is none of ours, but has their turns, gets the plainest format of its kind. */
static enum chat_format choose_format(const struct vocabulary *vocabulary, const char *template)
{
    enum chat_format format = chat_format_of(template);
    bool is_chatml =
        !*template || (strstr(template, CHATML_TURN) && !strstr(template, "<|im_sep|>"));
    if (is_chatml && has_tokens(vocabulary, CHATML_TURN, "<|im_end|>"))
        return format == CHAT_FORMAT_OTHER ? CHAT_FORMAT_CHATML : format;
    if (strstr(template, LLAMA3_TURN) && has_tokens(vocabulary, LLAMA3_TURN, "<|eot_id|>"))
        return CHAT_FORMAT_LLAMA3;
    return CHAT_FORMAT_OTHER;
}

static int lay_out_by_engine(const struct tokenizer *tokenizer, struct layout *layout,
                             struct err *err)
{
    const struct task *task = layout->task;
    if (!*layout->template)
        return fail_invalid(err, "this model has no chat template; use an instruct model for chat");
    if (task_may_call(task))
        return fail_invalid(err, "Kennel's own worker does not know how this model calls tools; "
                                 "serve it with the llama-server engine, or use a Qwen or Llama 3 "
                                 "model");
    struct task outline = task_new(TASK_CHAT);
    for (size_t i = 0; i < task->n_messages; i++) {
        layout_text(layout, "", span_of(task->messages[i].content), "");
        task_add_message(&outline, layout_role(&task->messages[i]), buf_str(&layout->skeleton));
        buf_truncate(&layout->skeleton, 0);
    }
    bool known = tokenizer->apply_template &&
                 tokenizer->apply_template(tokenizer->context, outline.messages, outline.n_messages,
                                           &layout->skeleton);
    task_release(&outline);
    return known
               ? 0
               : fail_invalid(err, "this model's chat template is not one that Kennel knows; use "
                                   "another model, or format the prompt yourself and send it raw");
}

static bool forces_call(const struct task *task)
{
    return task->tool_choice == TOOL_CHOICE_REQUIRED || task->tool_choice == TOOL_CHOICE_NAMED;
}

/* Qwen3 opens its reasoning by itself, unless the prompt has closed it. Its "Thinking" models have
 * it opened for them. A grammar can only wait for reasoning that is known to come. */
static void open_qwen3_reasoning(struct layout *layout, struct reply_form *form)
{
    const struct task *task = layout->task;
    const char *ending = strstr(layout->template, "add_generation_prompt");
    bool has_switch = layout_template_holds(layout, "enable_thinking");
    bool always = !has_switch && ending && strstr(ending, REASONING_OPENER);
    bool has_format = task->response_format != RESPONSE_TEXT;
    bool off = task->reasoning == REASONING_OFF || forces_call(task) ||
               (has_format && !always && task->reasoning != REASONING_ON);
    if (!has_switch && !always)
        return;
    if (off) {
        layout_markup(layout, REASONING_OPENER "\n\n" REASONING_CLOSER "\n\n");
        form->may_reason = false;
    } else if (always || has_format) {
        form->opening = xstrdup(REASONING_OPENER "\n");
        layout_markup(layout, form->opening);
    }
}

/* As much of a forced call as is certain, ending where the model's tokens would. */
static void open_call(struct layout *layout, struct reply_form *form)
{
    const struct task *task = layout->task;
    const char *name = task->tool_choice == TOOL_CHOICE_NAMED ? task->chosen_tool
                       : task->n_tools == 1                   ? task->tools[0].name
                                                              : NULL;
    bool is_llama = form->format == CHAT_FORMAT_LLAMA3;
    const char *opener = is_llama ? "" : CALL_OPENER "\n";
    layout_markup(layout, opener);
    struct buf *text = layout_slot(layout);
    if (form->format == CHAT_FORMAT_QWEN3_CODER && name)
        buf_printf(text, "<function=%s>\n", name);
    else if (form->format == CHAT_FORMAT_QWEN3_CODER)
        buf_add_str(text, "<function");
    else if (name)
        buf_printf(text, "{\"name\": \"%s\", \"%s\":", name, is_llama ? "parameters" : "arguments");
    else
        buf_add_str(text, "{\"name\": \"");
    form->opening = xasprintf("%s%s", opener, buf_str(text));
}

/* Release the layout and free the form's opening, also on failure. */
static int lay_out(const struct vocabulary *vocabulary, const struct task *task,
                   struct layout *layout, struct reply_form *form, struct err *err)
{
    static void (*const formats[])(struct layout *) = {
        [CHAT_FORMAT_CHATML] = layout_chatml,
        [CHAT_FORMAT_QWEN3] = layout_qwen3,
        [CHAT_FORMAT_QWEN3_CODER] = layout_qwen3_coder,
        [CHAT_FORMAT_LLAMA3] = layout_llama3,
    };
    *layout = (struct layout){task, .template = span_of(vocabulary->tokenizer.chat_template).text};
    *form = (struct reply_form){choose_format(vocabulary, layout->template),
                                .may_reason = layout_template_holds(layout, REASONING_CLOSER)};
    if (form->format == CHAT_FORMAT_OTHER)
        return lay_out_by_engine(&vocabulary->tokenizer, layout, err);
    formats[form->format](layout);
    layout_markup(layout, form->format == CHAT_FORMAT_LLAMA3 ? LLAMA3_TURN
                              "assistant<|end_header_id|>\n\n"
                                                             : CHATML_TURN "assistant\n");
    if (form->format == CHAT_FORMAT_QWEN3)
        open_qwen3_reasoning(layout, form);
    if (forces_call(task))
        open_call(layout, form);
    return 0;
}

int prompt_chat_text(const struct vocabulary *vocabulary, const struct task *task, struct buf *out,
                     struct err *err)
{
    struct layout layout;
    struct reply_form form;
    int rc = lay_out(vocabulary, task, &layout, &form, err);
    if (rc == 0)
        layout_fill(&layout, buf_str(&layout.skeleton), out);
    layout_release(&layout);
    free(form.opening);
    return rc;
}

/* Encodes the skeleton's text between two control tokens, and empties it. */
static void flush_text(const struct vocabulary *vocabulary, const struct layout *layout,
                       struct buf *skeleton, struct tokens *out)
{
    struct buf text = {0};
    layout_fill(layout, buf_str(skeleton), &text);
    vocabulary_encode_plain(vocabulary, buf_str(&text), text.len, out);
    buf_release(&text);
    buf_truncate(skeleton, 0);
}

static void encode_layout(const struct vocabulary *vocabulary, const struct layout *layout,
                          struct tokens *out)
{
    struct buf between = {0};
    struct tokens outline = {0};
    vocabulary->tokenizer.encode(vocabulary->tokenizer.context, buf_str(&layout->skeleton),
                                 layout->skeleton.len, true, &outline);
    for (size_t i = 0; i < outline.count; i++) {
        if (vocabulary_is_reserved(vocabulary, outline.ids[i])) {
            flush_text(vocabulary, layout, &between, out);
            tokens_add(out, outline.ids[i]);
        } else {
            struct span text = vocabulary_text(vocabulary, outline.ids[i]);
            buf_add(&between, text.text, text.len);
        }
    }
    flush_text(vocabulary, layout, &between, out);
    tokens_release(&outline);
    buf_release(&between);
}

/* In the engine's formats the whole prompt is taken to come again. */
static int count_settled(const struct vocabulary *vocabulary, const struct prompt *prompt)
{
    int count = (int)prompt->tokens.count;
    if (prompt->form.format == CHAT_FORMAT_OTHER)
        return MAX(count - 1, 0);
    int32_t turn = vocabulary_find(
        vocabulary, prompt->form.format == CHAT_FORMAT_LLAMA3 ? LLAMA3_TURN : CHATML_TURN);
    while (count > 0 && prompt->tokens.ids[--count] != turn)
        continue;
    return count;
}

int chat_prompt_encode(const struct vocabulary *vocabulary, const struct task *task,
                       struct prompt *prompt, struct err *err)
{
    struct layout layout;
    int rc = lay_out(vocabulary, task, &layout, &prompt->form, err);
    if (rc == 0) {
        encode_layout(vocabulary, &layout, &prompt->tokens);
        prompt->n_settled = count_settled(vocabulary, prompt);
    }
    layout_release(&layout);
    return rc;
}
