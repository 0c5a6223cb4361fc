#include "report/map_report.h"

#include <algorithm>

#include "base/file.h"
#include "report/csv.h"
#include "report/html.h"
#include "report/page.h"

constexpr size_t PICTURED_FINDINGS = 100;
constexpr float CLOSE_UP_SIDE = 260;  // pixels
constexpr const char *FAULT_NAMES[LABEL_FAULTS] = {"wrong class", "missing box", "misplaced box"};

bool map_report_prepare(const char *folder, Arena *arena, MapReportPaths *paths, Error *err)
{
    if (!folder) folder = ".";
    auto path = [&](const char *name) { return arena_printf(arena, err, "%s/%s", folder, name); };
    *paths = {path("map_report.html"), path("map_images.csv"), path("map_labels.csv")};
    return paths->page && paths->images && paths->labels && folder_prepare(folder, err);
}

// ---------------------------------------------------------------- the tables

// Empty if it is a share of nothing.
static void write_share(FILE *out, int part, int whole)
{
    fputc(',', out);
    if (whole) fprintf(out, "%.4f", (double)part / whole);
}

static void write_image_rows(FILE *out, const Examination *examination)
{
    fputs("image,width,height,labels,true_positives,false_positives,false_negatives,precision,recall\n", out);
    for (int i = 0; i < examination->analysis.images; i++) {
        const ImageMistakes &image = examination->analysis.per_image[i];
        const Sample *sample = image.sample;
        int found = sample->gt_count - image.missed;
        csv_text(out, sample->path);
        fprintf(out, ",%d,%d,%d,%d,%d,%d", sample->w, sample->h, sample->gt_count, found, image.wrong, image.missed);
        write_share(out, found, found + image.wrong);
        write_share(out, found, sample->gt_count);
        fputc('\n', out);
    }
}

static void write_box_cells(FILE *out, const char *name, Box box)
{
    fputc(',', out);
    csv_text(out, name);
    fprintf(out, ",%.6f,%.6f,%.6f,%.6f", box.x, box.y, box.w, box.h);
}

static void write_corner_cells(FILE *out, TiltedBox shape)
{
    for (Point p : box_corners(shape).at) fprintf(out, ",%.6f,%.6f", p.x, p.y);
}

static void write_finding_rows(FILE *out, const LabelReview *review, const char *const *names, bool oriented)
{
    fputs("rank,fault,reliability,image,label_class,label_x,label_y,label_w,label_h,"
          "model_class,model_x,model_y,model_w,model_h,confidence",
          out);
    for (const char *side : {"label", "model"})
        for (int corner = 1; oriented && corner <= 4; corner++)
            fprintf(out, ",%s_x%d,%s_y%d", side, corner, side, corner);
    fputc('\n', out);
    for (size_t i = 0; i < review->finding_count; i++) {
        const LabelFinding &f = review->findings[i];
        fprintf(out, "%zu,%s,%.4f,", i + 1, FAULT_NAMES[f.fault], f.reliability);
        csv_text(out, f.sample->path);
        if (f.label)
            write_box_cells(out, names[f.label->class_id], f.label->box);
        else
            fputs(",,,,,", out);
        write_box_cells(out, names[f.detection.class_id], f.detection.box);
        fprintf(out, ",%.4f", f.detection.score);
        if (oriented) {
            f.label ? write_corner_cells(out, shape_of(*f.label)) : (void)fputs(",,,,,,,,", out);
            write_corner_cells(out, shape_of(f.detection));
        }
        fputc('\n', out);
    }
}

// ---------------------------------------------------------------- the page

// A square around a finding's boxes with room to spare, in fractions of the image and cut to it.
static Box surroundings(const LabelFinding *f)
{
    constexpr float ROOM = 2, LEAST_PIXELS = 64;
    Box a = f->detection.box, b = f->label ? f->label->box : a;
    float w = (float)f->sample->w, h = (float)f->sample->h;
    float side = ROOM * max_float(w * span_enclosing(a.x, a.w, b.x, b.w), h * span_enclosing(a.y, a.h, b.y, b.h));
    side = max_float(side, LEAST_PIXELS);
    Box view = {(a.x + b.x) / 2, (a.y + b.y) / 2, min_float(side / w, 1), min_float(side / h, 1)};
    view.x = clamp_float(view.x, view.w / 2, 1 - view.w / 2);
    view.y = clamp_float(view.y, view.h / 2, 1 - view.h / 2);
    return view;
}

static void write_outline(FILE *out, const char *attributes, TiltedBox shape, const Image *photo)
{
    float w = (float)photo->w, h = (float)photo->h;
    if (is_tilted(shape.tilt)) return page_write_polygon(out, attributes, shape, w, h);
    Box box = shape.box;
    fprintf(out, "<rect %s x=%.1f y=%.1f width=%.1f height=%.1f />", attributes, w * (box.x - box.w / 2),
            h * (box.y - box.h / 2), w * box.w, h * box.h);
}

static bool write_close_up(FILE *out, const LabelFinding *f, PixelFormat format, Error *err)
{
    const Sample *sample = f->sample;
    Box view = surroundings(f);
    float scale = min_float(CLOSE_UP_SIDE / max_float(view.w * (float)sample->w, view.h * (float)sample->h), 1);
    Image photo;
    Error unreadable = {};
    if (!image_load(sample->path, format, (int)ceilf(scale * (float)max_int(sample->w, sample->h)), &photo,
                    &unreadable)) {
        fputs("<p>The image can no longer be read.</p>", out);
        return true;
    }
    PixelRange range = page_pixels_of(view, &photo);
    Image crop = page_crop(&photo, range);
    fprintf(out, "<svg class=photo viewBox='%d %d %d %d'><image x=%d y=%d width=%d height=%d href='", range.left,
            range.top, crop.w, crop.h, range.left, range.top, crop.w, crop.h);
    bool ok = html_image_url(out, &crop, err);
    fputs("'/>\n", out);
    for (const GroundTruth *label = sample->gt_boxes; label != sample->gt_boxes + sample->gt_count; label++)
        if (label != f->label && box_intersection(label->box, view) > 0)
            write_outline(out, "color=#fff opacity=.6", shape_of(*label), &photo);
    if (f->label) write_outline(out, "class=missed", shape_of(*f->label), &photo);
    write_outline(out, "color=#2563eb stroke-dasharray='6 4'", shape_of(f->detection), &photo);
    fputs("</svg>", out);
    image_free(&photo);
    return ok;
}

static void write_caption(FILE *out, const LabelFinding *f, size_t rank, const char *const *names)
{
    fprintf(out, "<figcaption><b>%zu. %s</b>, reliability %.2f<br><small>", rank, FAULT_NAMES[f->fault],
            f->reliability);
    if (f->label) {
        fputs("label ", out);
        page_write_name(out, names[f->label->class_id]);
        fputs(", ", out);
    }
    fputs("model ", out);
    page_write_name(out, names[f->detection.class_id]);
    fprintf(out, " %.0f%%<br><span title='", 100 * f->detection.score);
    html_text(out, f->sample->path);
    fputs("'>", out);
    page_write_name(out, path_name(f->sample->path));
    fputs("</span></small></figcaption>", out);
}

static bool write_findings(FILE *out, const LabelReview *review, const RunFacts *facts, Error *err)
{
    fputs("<h2>Labels that are probably wrong</h2>\n", out);
    if (review->finding_count == 0) {
        fputs("<p>The model contradicts no label.</p>\n", out);
        return true;
    }
    size_t count = std::min(review->finding_count, PICTURED_FINDINGS);
    fprintf(out,
            "<p>The first %zu of the %zu findings in map_labels.csv. The <span class=missed>label</span> is yellow, "
            "the model's box is dashed, and other labels are white. A finding is reliable if the labels nearly always "
            "agree with the model when it is as sure of that class.</p>\n<div class='grid classes'>\n",
            count, review->finding_count);
    for (size_t i = 0; i < count; i++) {
        fputs("<figure>", out);
        write_caption(out, &review->findings[i], i + 1, facts->names);
        if (!write_close_up(out, &review->findings[i], facts->format, err)) return false;
        fputs("</figure>\n", out);
    }
    fputs("</div>\n", out);
    return true;
}

static bool write_page(FILE *out, const Inference *run, const char *weights, const Examination *examination, Error *err)
{
    const ErrorAnalysis *analysis = &examination->analysis;
    RunFacts facts = {};
    facts.names = run->model.names;
    facts.format = settings_pixel_format(&run->model.net.settings);
    page_write_head(out);
    fputs("<title>", out);
    html_text(out, path_name(weights));
    fputs(": validation report</title>\n<h1>Validation report</h1>\n<p>", out);
    page_write_name(out, weights);
    fputs(" on ", out);
    page_write_name(out, run->valid.list);
    fprintf(out, ": <b>mAP@%.2f %.2f%%</b></p>\n", analysis->options.iou_thresh, 100 * analysis->result.map);
    bool ok = page_write_analysis(out, &facts, analysis, err) && write_findings(out, &examination->review, &facts, err);
    fputs("</html>\n", out);
    return ok;
}

bool map_report_save(const MapReportPaths *paths, const Inference *run, const char *weights,
                     const Examination *examination, Error *err)
{
    const char *const *names = run->model.names;
    bool oriented = run->model.net.task == TASK_OBB;
    return file_save(paths->page, err, [&](FILE *out) { write_page(out, run, weights, examination, err); }) &&
           file_save(paths->images, err, [&](FILE *out) { write_image_rows(out, examination); }) &&
           file_save(paths->labels, err,
                     [&](FILE *out) { write_finding_rows(out, &examination->review, names, oriented); });
}
