// The files that tell how a run is going: its CSV, its chart and its page. Other threads write them; the training
// thread only notes figures. A file that cannot be written costs one warning.
#pragma once

#include "report/page.h"

struct ReportPaths {
    const char *metrics, *chart, *page, *record;
};

struct Report;

// The CSV's rows up to iteration `done` are kept. What `paths` and `run` point to must outlive the report.
Report *report_open(const ReportPaths *paths, const RunFacts *run, int done, Error *err);

// Brings all files up to date. It takes null.
void report_close(Report *report);

// Fills in the row's seconds.
bool report_iteration(Report *report, HistoryRow row, Error *err);

// The report takes the error analysis's memory, and leaves it empty. A classifier's is empty already.
// It fills in the metric.
bool report_score(Report *report, HistoryScore score, ErrorAnalysis *analysis, Error *err);

// Starts on the files now, so that there is less to wait for in report_close. It takes null.
void report_start_drawing(Report *report);

// Brings the CSV up to date, on the caller's thread, which may be any.
void report_write_metrics(Report *report);
