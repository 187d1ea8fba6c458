#include "eval/exam.h"

#include "lib/common/job_report.h"
#include "lib/common/utf8.h"

#define PASSAGE_BYTES 400
#define MAX_OVERHANG 200 /* past the context, to reach a line's end */
#define LINES_A_PASSAGE 3

struct passage {
    size_t file, start;
    size_t round; /* its place among its file's passages, once shuffled */
    uint64_t lot;
};

static int compare_passages(const void *a, const void *b)
{
    const struct passage *x = a, *y = b;
    if (x->round != y->round)
        return x->round < y->round ? -1 : 1;
    return (x->lot > y->lot) - (x->lot < y->lot);
}

static size_t list_passages(const struct exam_file *files, size_t n_files, struct passage **all)
{
    size_t count = 0;
    uint64_t dice = 1;
    for (size_t file = 0; file < n_files; file++) {
        size_t first = count;
        for (size_t start = 0; start < files[file].len; start += PASSAGE_BYTES)
            *ARRAY_PUSH(*all, count) = (struct passage){.file = file, .start = start};
        for (size_t i = first; i < count; i++) {
            struct passage *other = &(*all)[first + corpus_dice(&dice) % (i - first + 1)];
            (*all)[i].round = other->round;
            other->round = i - first;
            (*all)[i].lot = corpus_dice(&dice);
        }
    }
    if (count > 0)
        qsort(*all, count, sizeof **all, compare_passages);
    return count;
}

/* The start of the next line at or after `at`, or of a character where that is far off. */
static size_t line_boundary(const struct exam_file *file, size_t at)
{
    size_t limit = MIN(at + MAX_OVERHANG, file->len);
    at = MIN(at, file->len);
    while (at > 0 && at < limit && file->text[at - 1] != '\n')
        at++;
    while (at < file->len && utf8_is_continuation(file->text[at]))
        at++;
    return at;
}

/* One line from each third of the passage. Two of three are whole lines. */
static void add_passage(struct exam *exam, struct question question, const struct passage *passage,
                        size_t max_lines, size_t context_bytes)
{
    const struct exam_file *file = question.file;
    uint64_t dice = passage->lot;
    question.top = line_boundary(file, passage->start - MIN(passage->start, context_bytes));
    for (size_t i = 0; i < LINES_A_PASSAGE && exam->count < max_lines; i++) {
        size_t from = line_boundary(file, passage->start + i * PASSAGE_BYTES / LINES_A_PASSAGE);
        size_t to = line_boundary(file, passage->start + (i + 1) * PASSAGE_BYTES / LINES_A_PASSAGE);
        enum hole_kind kind = corpus_dice(&dice) % 3 ? HOLE_LINE : HOLE_REST_OF_LINE;
        if (from >= to ||
            !corpus_draw_hole(file->text, file->len, from, to, kind, &dice, &question.hole))
            continue;
        question.bottom = line_boundary(file, question.hole.end + context_bytes / 4);
        *ARRAY_PUSH(exam->questions, exam->count) = question;
    }
}

struct exam exam_draw(const struct exam_file *files, size_t n_files, size_t max_lines,
                      size_t context_bytes)
{
    struct exam exam = {0};
    struct passage *passages = NULL;
    size_t n_passages = list_passages(files, n_files, &passages);
    int *numbers = xcalloc(n_files + 1, sizeof *numbers); /* from 1, in order of first use */
    int n_files_used = 0, n_passages_used = 0;
    for (size_t i = 0; i < n_passages && exam.count < max_lines; i++) {
        int *number = &numbers[passages[i].file];
        struct question question = {.file = &files[passages[i].file],
                                    .file_number = *number ? *number - 1 : n_files_used,
                                    .passage = n_passages_used};
        size_t before = exam.count;
        add_passage(&exam, question, &passages[i], max_lines, context_bytes);
        n_passages_used += exam.count > before;
        if (exam.count > before && !*number)
            *number = ++n_files_used;
    }
    free(numbers);
    free(passages);
    return exam;
}

bool question_is_in(const struct question *question, enum eval_group group)
{
    return group == GROUP_ALL || (group == GROUP_CROSS_FILE) == (question->needs.count > 0);
}

void exam_classify(struct exam *exam, struct index *index, enum eval_group group, size_t max_lines)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < exam->count && n_kept < max_lines; i++) {
        struct question *question = &exam->questions[i];
        if (index)
            question->needs = index_needs(index, question->file->path, question->file->text,
                                          question->hole.start, question->hole.end);
        if (question_is_in(question, group))
            exam->questions[n_kept++] = *question;
        job_report_progress();
    }
    exam->count = n_kept;
}
