/* Chooses the format, opens the assistant's turn, and turns the layout into text or tokens. */
#include "lib/prompt/chat/chat.h"

#include "lib/prompt/chat/layout.h"

static int lay_out_by_engine(const struct tokenizer *tokenizer, struct layout *layout,
                             struct err *err)
{
    const struct task *task = layout->task;
    if (!*layout->template)
        return fail_invalid(err, "this model has no chat template" REMEDY
                                 "use an instruct model for chat");
    if (task_may_call(task))
        return fail_invalid(err,
                            "Kennel's own worker does not know how this model calls tools" REMEDY
                            "serve it with the llama-server engine, or use a model that "
                            "docs/api.md lists");
    struct task outline = task_new(TASK_CHAT);
    for (size_t i = 0; i < task->n_messages - task->continues; i++) {
        layout_text(layout, (struct wrap){0}, span_of(task->messages[i].content));
        task_add_message(&outline, layout_role(&task->messages[i]), buf_str(&layout->skeleton));
        buf_truncate(&layout->skeleton, 0);
    }
    bool known = tokenizer->apply_template &&
                 tokenizer->apply_template(tokenizer->context, outline.messages, outline.n_messages,
                                           &layout->skeleton);
    task_release(&outline);
    if (task->continues)
        layout_text(layout, (struct wrap){0},
                    span_of(task->messages[task->n_messages - 1].content));
    return known
               ? 0
               : fail_invalid(err, "this model's chat template is not one that Kennel knows" REMEDY
                                   "use "
                                   "another model, or format the prompt yourself and send it raw");
}

static bool forces_call(const struct task *task)
{
    return task->tool_choice == TOOL_CHOICE_REQUIRED || task->tool_choice == TOOL_CHOICE_NAMED;
}

static void start_reasoning(struct layout *layout, struct reply_form *form)
{
    form->opening = xstrdup(layout->format->reasoning.kept.before);
    layout_markup(layout, form->opening);
}

/* For formats whose models open their reasoning themselves: always, or if the system turn asks.
 * Gemma's larger models are shown an empty one otherwise, at the start of a turn. */
static void open_marked_reasoning(struct layout *layout, struct reply_form *form,
                                  const char *ending)
{
    const struct task *task = layout->task;
    const struct reasoning_syntax *syntax = &layout->format->reasoning;
    bool in_turn = layout->skeleton.len == layout->settled_len;
    bool reasons = !forces_call(task) && (syntax->request ? task->reasoning == REASONING_ON
                                                          : task->reasoning != REASONING_OFF);
    if (reasons && (in_turn || task->response_format != RESPONSE_TEXT))
        start_reasoning(layout, form);
    else if (!reasons && !in_turn && (!syntax->request || strstr(ending, syntax->marks.after)))
        layout_markup(layout, syntax->none);
}

/* Models of one format differ in what their template does when it opens the assistant's turn: it
 * may open the reasoning, have a switch for it, or neither. A grammar can only wait for reasoning
 * that is known to come. */
static void open_reasoning(struct layout *layout, struct reply_form *form)
{
    const struct task *task = layout->task;
    const struct reasoning_syntax *syntax = &layout->format->reasoning;
    const char *ending = strstr(layout->template, "add_generation_prompt");
    if (!syntax->none || !ending)
        return;
    if (syntax->marks.before) {
        open_marked_reasoning(layout, form, ending);
        return;
    }
    bool has_switch = strstr(ending, "enable_thinking");
    bool opens = strstr(ending, REASONING_OPENER "'") || strstr(ending, REASONING_OPENER "\\n'");
    bool has_format = task->response_format != RESPONSE_TEXT;
    bool on_request = strstr(ending, "enable_thinking is true") || (has_switch && has_format);
    if (!has_switch && !opens)
        return;
    if (task->reasoning == REASONING_OFF || forces_call(task) ||
        (on_request && task->reasoning != REASONING_ON)) {
        layout_markup(layout, syntax->none);
        form->may_reason = false;
    } else if (opens || has_format) {
        start_reasoning(layout, form);
    }
}

/* As much of a forced call as is certain, ending where the model's tokens would: a last space, dot
 * or equals sign belongs to the next one. */
static void open_call(struct layout *layout, struct reply_form *form)
{
    const struct task *task = layout->task;
    const struct call_syntax *syntax = layout->format->call;
    const char *name = task->tool_choice == TOOL_CHOICE_NAMED ? task->chosen_tool
                       : task->n_tools == 1                   ? task->tools[0].name
                                                              : NULL;
    struct buf *skeleton = &layout->skeleton, opening = {0};
    size_t start = skeleton->len;
    layout_markup(layout, syntax->outer.before);
    if (name)
        layout_text(layout, syntax->name, span_of(name));
    else
        layout_markup(layout, syntax->name.before);
    if (strchr(" .=", skeleton->data[skeleton->len - 1]))
        buf_truncate(skeleton, skeleton->len - 1);
    layout_fill(layout, skeleton->data + start, &opening);
    form->opening = buf_detach(&opening);
}

/* Release the layout and free the form's opening, also on failure. */
static int lay_out(const struct vocabulary *vocabulary, const struct task *task,
                   struct layout *layout, struct reply_form *form, struct err *err)
{
    const struct chat_format *format = vocabulary->chat_format;
    const char *template = span_of(vocabulary->tokenizer.chat_template).text;
    *layout = (struct layout){task, template, .format = format};
    bool may_reason =
        strstr(template, REASONING_CLOSER) || (format && format->reasoning.marks.before);
    *form = (struct reply_form){format ? format->call : NULL,
                                .may_reason = may_reason && !task->continues, .format = format};
    if (!format)
        return lay_out_by_engine(&vocabulary->tokenizer, layout, err);
    layout->prints_as_python =
        format->python_values_mark && strstr(template, format->python_values_mark);
    layout_conversation(layout, task->n_messages - task->continues);
    layout->settled_len = layout->skeleton.len;
    if (task->continues) {
        layout_unfinished_turn(layout);
        return 0;
    }
    layout_open_assistant_turn(layout, task->n_messages);
    open_reasoning(layout, form);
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

static void encode_skeleton(const struct vocabulary *vocabulary, const struct layout *layout,
                            struct span skeleton, struct tokens *out)
{
    struct buf between = {0};
    struct tokens outline = {0};
    if (skeleton.len > 0)
        vocabulary->tokenizer.encode(vocabulary->tokenizer.context, skeleton.text, skeleton.len,
                                     true, &outline);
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

int chat_prompt_encode(const struct vocabulary *vocabulary, const struct task *task,
                       struct prompt *prompt, struct err *err)
{
    struct layout layout;
    int rc = lay_out(vocabulary, task, &layout, &prompt->form, err);
    if (rc == 0) {
        /* A format's turns part at a control token. In the engine's, that place is not known, and
         * the whole prompt is taken to come again. */
        struct span skeleton = span_of_buf(&layout.skeleton);
        size_t cut = layout.format ? layout.settled_len : skeleton.len;
        encode_skeleton(vocabulary, &layout, span_head(skeleton, cut), &prompt->tokens);
        int n_settled = (int)prompt->tokens.count;
        encode_skeleton(vocabulary, &layout, span_from(skeleton, cut), &prompt->tokens);
        prompt->n_settled = MAX(MIN(n_settled, (int)prompt->tokens.count - 1), 0);
    }
    layout_release(&layout);
    return rc;
}
