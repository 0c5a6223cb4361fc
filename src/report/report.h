// The files that tell how a run is going: its CSV, chart.png and report.html. Other threads write them; the training
// thread only notes figures. A file that cannot be written costs one warning.
#pragma once

#include "report/page.h"

constexpr char CHART_FILE[] = "chart.png", PAGE_FILE[] = "report.html", METRICS_ENDING[] = "_metrics.csv";

struct Report;

// The CSV is <folder>/<stem>_metrics.csv. Its rows up to iteration `done` are kept. What `run` points to must outlive
// the report.
Report *report_open(const char *folder, const char *stem, const RunFacts *run, int done, Error *err);

// Brings all files up to date. It takes null.
void report_close(Report *report);

// Fills in the row's seconds.
bool report_iteration(Report *report, HistoryRow row, Error *err);

// The report takes the review's memory, and leaves it empty. A classifier's is empty already.
bool report_score(Report *report, HistoryScore score, Review *review, Error *err);

// Starts on the files now, so that there is less to wait for in report_close. It takes null.
void report_start_drawing(Report *report);

// Brings the CSV up to date, on the caller's thread, which may be any.
void report_write_metrics(Report *report);
