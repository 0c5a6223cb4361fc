// The bytes of a stream as UTF-8, through iconv.
#pragma once

#include <stdio.h>

// A stream that reads `source` no further than to the end of a line, and fails with EILSEQ at bytes that are not of the
// encoding. Closing it leaves `source` open. Null if iconv does not know the encoding.
FILE *utf8_stream_open(FILE *source, const char *encoding);
