// usage: steps FILE ROWS FIRST LAST ACTION...
// Does each action for each of the steps FIRST to LAST, in which row R of the dat "q" holds STEP * 1e6 + R.
// Then it prints the bytes that it has read and written.
#include <lop2.h>

#include "wheel.h"

typedef struct {
  const char *file;
  Block rows;
  op_set nodes;
  op_map itself;
  op_dat x, q;
} Job;

static double value_of(const Job *job, int step, int row) { return step * 1e6 + job->rows.first + row; }

static double *values_of(const Job *job, int step) {
  double *values = calloc(job->rows.count + 1, sizeof(double));
  for (int row = 0; row < job->rows.count; row++) values[row] = value_of(job, step, row);
  return values;
}

static op_dat declare(const Job *job, int step, const char *name) {
  double *values = values_of(job, step);
  const op_dat dat = op_decl_dat_char(job->nodes, 1, "double", sizeof(double), (char *)values, name);
  free(values);
  return dat;
}

static void set_step(const Job *job, op_dat dat, int step) {
  for (int row = 0; row < job->rows.count; row++) ((double *)dat->data)[row] = value_of(job, step, row);
}

static void expect_step(const Job *job, op_dat dat, int step) {
  EXPECT(dat);
  double *found = values_of(job, -1);
  op_fetch_data_char(dat, (char *)found);
  for (int row = 0; row < job->rows.count; row++) EXPECT(found[row] == value_of(job, step, row));
  free(found);
}

static void act(const Job *job, const char *action, int step) {
  const char *file = job->file;
  const lop2_scalar scalar = {"step", 1, "int", sizeof(int), &step};
  char name[64];
  snprintf(name, sizeof name, "%s%d", getenv("GROUP") ? getenv("GROUP") : "step", step);
  double number = step;
  if (!strcmp(action, "add")) op_fetch_data_hdf5_file_path(job->q, file, name);
  else if (!strcmp(action, "read")) expect_step(job, op_decl_dat_hdf5(job->nodes, 1, "double", file, name), step);
  else if (!strcmp(action, "overwrite")) op_fetch_data_hdf5_file(job->q, file);
  else if (!strcmp(action, "reread")) expect_step(job, op_decl_dat_hdf5(job->nodes, 1, "double", file, "q"), step);
  else if (!strcmp(action, "constant")) op_write_const_hdf5(name, 1, "double", (char *)&number, file);
  else if (!strcmp(action, "open")) op_decl_dat_hdf5(job->nodes, 1, "double", file, "absent");
  else if (!strcmp(action, "dump")) op_dump_to_hdf5(file);
  else if (!strcmp(action, "series")) lop2_vtk_write(file, step, job->itself, job->x, 1, &job->q, 0);
  else if (!strcmp(action, "save")) lop2_checkpoint_save(file, 1, &job->q, 1, &scalar);
  else if (!strcmp(action, "load")) {
    set_step(job, job->q, -1);
    lop2_checkpoint_load(file, 1, &job->q, 0, NULL);
    expect_step(job, job->q, step);
  } else if (!strcmp(action, "many")) {
    // As many dats as the step says, in each kind of file.
    for (int dat = 0; dat < step; dat++) {
      snprintf(name, sizeof name, "dat%d", dat);
      declare(job, dat, name);
    }
    op_dump_to_hdf5(file);
    lop2_checkpoint_save(file, LOP2_ALL_DATS, NULL, 0, NULL);
    lop2_checkpoint_load(file, LOP2_ALL_DATS, NULL, 0, NULL);
  } else EXPECT(!"a known action");
}

static long long bytes_moved(void) {
  long long read = 0, written = 0;
  FILE *counts = fopen("/proc/self/io", "r");
  if (counts && fscanf(counts, "rchar: %lld wchar: %lld", &read, &written) != 2) read = 0;
  if (counts) fclose(counts);
  return read + written;
}

int main(int argc, char **argv) {
  EXPECT(argc >= 6);
  op_init(argc, argv, 0);
  Job job = {.file = argv[1], .rows = my_block(atoi(argv[2]))};
  int *numbers = calloc(job.rows.count + 1, sizeof(int));
  for (int row = 0; row < job.rows.count; row++) numbers[row] = job.rows.first + row;
  job.nodes = op_decl_set(job.rows.count, "nodes");
  job.itself = op_decl_map(job.nodes, job.nodes, 1, numbers, "itself");
  job.x = declare(&job, 0, "x");
  job.q = declare(&job, 0, "q");
  const long long before = bytes_moved();
  for (int step = atoi(argv[3]); step <= atoi(argv[4]); step++) {
    set_step(&job, job.q, step);
    for (int action = 5; action < argc; action++) act(&job, argv[action], step);
  }
  op_printf("bytes %lld\n", bytes_moved() - before);
  op_exit();
  free(numbers);
}
