/* Between them, these give every term of the cost model an amount. The stored models know them by their code. */
void blend(int n, double *a, double *b, int *at) {
  for (int i = 0; i < n; i++) a[i] = b[i] > 0 ? b[at[i]] / 3 : a[i];
}

double transposed(int n, double a[n][n], double b[n][n]) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sum += a[i][j] * b[j][i];
  return sum;
}

void search(int n, double *keys, double *wanted, int *found) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (keys[j] >= wanted[i]) {
        found[i] = j;
        break;
      }
}

void contend(int n, double *a, double last) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) last = a[i];
}
