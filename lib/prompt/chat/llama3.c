/* Llama 3's format. Tools are listed in the first user turn, and a call is bare JSON. */
#include "lib/prompt/chat/layout.h"

#include <time.h>

static void add_header(struct layout *layout, const char *role)
{
    buf_printf(&layout->skeleton, "<|start_header_id|>%s<|end_header_id|>\n\n", role);
}

/* Llama 3.1's template has a fixed date, and 3.2's asks for today's. */
static void add_dates(struct layout *layout)
{
    char date[32] = "26 Jul 2024";
    struct tm today;
    if (layout_template_holds(layout, "strftime_now") && localtime_r(&(time_t){time(NULL)}, &today))
        strftime(date, sizeof date, "%d %b %Y", &today);
    buf_printf(&layout->skeleton, "Cutting Knowledge Date: December 2023\nToday Date: %s\n\n",
               date);
}

/* This and the next return how many messages they have taken. */
static size_t add_system_turn(struct layout *layout)
{
    bool given = layout_has_role(layout, 0, "system");
    bool dated = layout_template_holds(layout, "Cutting Knowledge Date");
    if (!given && !dated)
        return 0;
    add_header(layout, "system");
    if (dated && layout->task->n_tools > 0)
        layout_markup(layout, "Environment: ipython\n");
    if (dated)
        add_dates(layout);
    layout_text(layout, "", layout_trim(given ? layout->task->messages[0].content : ""),
                "<|eot_id|>");
    return given;
}

static size_t add_tools_turn(struct layout *layout, size_t index)
{
    const struct task *task = layout->task;
    bool joins = layout_has_role(layout, index, "user") || layout_has_role(layout, index, "system");
    add_header(layout, "user");
    layout_markup(layout,
                  "Given the following functions, please respond with a JSON for a function "
                  "call with its proper arguments that best answers the given prompt.\n\n"
                  "Respond in the format {\"name\": function name, \"parameters\": "
                  "dictionary of argument name and its value}.Do not use variables.\n\n");
    for (size_t i = 0; i < task->n_tools; i++) {
        layout_tool_json(layout, &task->tools[i], 4);
        layout_markup(layout, "\n\n");
    }
    layout_text(layout, "", layout_trim(joins ? task->messages[index].content : ""), "<|eot_id|>");
    return joins;
}

/* The template has no room for text beside a call, and refuses several calls: those get a line
 * each. */
static void add_turn(struct layout *layout, const struct chat_message *message)
{
    bool is_result = str_eq(message->role, "tool");
    add_header(layout, is_result ? "ipython" : layout_role(message));
    if (is_result && layout_template_holds(layout, "ipython"))
        json_text_quote(layout_slot(layout), span_of(message->content));
    else if (message->n_calls == 0)
        layout_text(layout, "", layout_trim(message->content), "");
    for (size_t i = 0; i < message->n_calls; i++) {
        layout_markup(layout, i > 0 ? "\n" : "");
        layout_call_json(layout, &message->calls[i], "parameters");
    }
    layout_markup(layout, "<|eot_id|>");
}

void layout_llama3(struct layout *layout)
{
    size_t index = add_system_turn(layout);
    if (layout->task->n_tools > 0)
        index += add_tools_turn(layout, index);
    for (; index < layout->task->n_messages; index++)
        add_turn(layout, &layout->task->messages[index]);
}
