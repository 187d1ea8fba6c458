/* From a listing to a corpus: reads each file, gives its verdict, and holds some out. */
#pragma once

#include "sources/listing.h"

/* A failure is Kennel's or the machine's, and is never turned into a file's verdict. A tree that is
 * empty fails too, as does one that has lost all its code since the last scan. */
int scan_files(const struct listing_request *request, const struct listing *listing,
               struct corpus_writer *writer, struct err *err);
/* For when the files cannot be read: fills the writer with the last corpus, less what the overrides
 * no longer let in. Returns whether there was any such file. */
bool scan_narrow(const struct overrides *overrides, struct corpus_writer *writer);
