#include "lib/index/vectors.h"

#include "lib/common/file.h"
#include "lib/common/hash.h"
#include "lib/prompt/text.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "KNLVEC1"
/* About 300 tokens, which any model takes, and which hold a passage's comment and declaration. */
#define MAX_TEXT_BYTES 1200
#define MAX_ROWS (INT64_C(1) << 32)

struct header {
    char magic[sizeof MAGIC], model[VECTORS_MODEL_BYTES];
    uint64_t count, dimensions;
};

static bool is_whole(const struct header *header, size_t bytes)
{
    size_t dimensions = header->dimensions;
    size_t row_bytes = sizeof(struct vector_row) + vector_sign_bytes(dimensions) + dimensions;
    return memcmp(header->magic, MAGIC, sizeof MAGIC) == 0 &&
           !header->model[VECTORS_MODEL_BYTES - 1] && header->count < MAX_ROWS &&
           dimensions <= VECTORS_MAX_DIMENSIONS &&
           bytes == sizeof *header + header->count * row_bytes + dimensions * sizeof(float);
}

struct vectors vectors_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (struct vectors){0};
    struct stat status = {0};
    fstat(fd, &status);
    size_t bytes = (size_t)status.st_size;
    struct header *header =
        bytes < sizeof *header ? MAP_FAILED : mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (header == MAP_FAILED)
        return (struct vectors){0};
    struct vectors vectors = {header->model, header->count, header->dimensions, .map = header,
                              .map_bytes = bytes};
    if (!is_whole(header, bytes)) {
        vectors_release(&vectors);
        return vectors;
    }
    vectors.rows = (const void *)(header + 1);
    vectors.signs = (const void *)(vectors.rows + vectors.count);
    vectors.mean =
        (const void *)(vectors.signs + vectors.count * vector_sign_bytes(vectors.dimensions));
    vectors.values = (const void *)(vectors.mean + vectors.dimensions);
    return vectors;
}

void vectors_release(struct vectors *vectors)
{
    if (vectors->map)
        munmap(vectors->map, vectors->map_bytes);
    *vectors = (struct vectors){0};
}

char *vector_text(const char *path, const char *text)
{
    return xasprintf("%s\n%.*s", path, (int)span_char_start(span_of(text), MAX_TEXT_BYTES), text);
}

uint64_t vector_key(const char *path, const char *text)
{
    char *embedded = vector_text(path, text);
    uint64_t key = str_hash(0, embedded);
    free(embedded);
    return key;
}

double vector_quantise(const float *vector, size_t dimensions, int8_t *values)
{
    double largest = 0;
    for (size_t i = 0; i < dimensions; i++)
        largest = MAX(largest, fabsf(vector[i]));
    double scale = largest > 0 ? largest / INT8_MAX : 1;
    for (size_t i = 0; i < dimensions; i++)
        values[i] = (int8_t)lrint(vector[i] / scale);
    return scale;
}

void vector_signs(const float *vector, const float *mean, size_t dimensions, uint8_t *signs)
{
    memset(signs, 0, vector_sign_bytes(dimensions));
    for (size_t i = 0; i < dimensions; i++)
        signs[i / 8] |= (uint8_t)((vector[i] > mean[i]) << i % 8);
}

static void expand(const struct vector_entry *entry, size_t dimensions, float *vector)
{
    for (size_t i = 0; i < dimensions; i++)
        vector[i] = (float)entry->row.scale * (float)entry->values[i];
}

/* Some models' vectors all lean one way, and signs around zero would then be all alike. */
static void write_all_of(FILE *out, const struct header *header, const struct vector_entry *kept)
{
    size_t count = header->count, dimensions = header->dimensions;
    float *mean = xcalloc(2 * dimensions + 1, sizeof *mean), *vector = mean + dimensions;
    uint8_t signs[VECTORS_MAX_DIMENSIONS / 8];
    fwrite(header, sizeof *header, 1, out);
    for (size_t i = 0; i < count; i++) {
        fwrite(&kept[i].row, sizeof kept[i].row, 1, out);
        expand(&kept[i], dimensions, vector);
        for (size_t j = 0; j < dimensions; j++)
            mean[j] += vector[j] / (float)count;
    }
    for (size_t i = 0; i < count; i++) {
        expand(&kept[i], dimensions, vector);
        vector_signs(vector, mean, dimensions, signs);
        fwrite(signs, 1, vector_sign_bytes(dimensions), out);
    }
    fwrite(mean, sizeof *mean, dimensions, out);
    for (size_t i = 0; i < count; i++)
        fwrite(kept[i].values, 1, dimensions, out);
    free(mean);
}

int vectors_publish(const char *path, const char *model, size_t dimensions,
                    const struct vector_entry *entries, size_t count, struct err *err)
{
    struct header header = {MAGIC, .dimensions = dimensions};
    STR_COPY(header.model, model);
    struct vector_entry *kept = xcalloc(count + 1, sizeof *kept);
    for (size_t i = 0; i < count; i++)
        if (entries[i].values)
            kept[header.count++] = entries[i];
    /* A fixed name, so that what a killed job left is overwritten. */
    char *partial = xasprintf("%s.partial", path);
    int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (out)
        write_all_of(out, &header, kept);
    int rc = !out || fflush(out) != 0 || ferror(out) || fsync(fd) < 0
                 ? fail_errno(err, "cannot write %s", partial)
                 : file_rename_durably(partial, path, err);
    if (out)
        fclose(out);
    unlink(partial);
    free(partial);
    free(kept);
    return rc;
}
