/* From a listing to a corpus: reads each file, gives its verdict, and holds some out. */
#pragma once

#include "sources/listing.h"

/* A failure is Kennel's or the machine's, and is never turned into a file's verdict. */
int scan_files(const char *root, const struct listing *listing, struct corpus_writer *writer,
               struct scan_report *report, struct err *err);
