/* artifact_csv.h: prints artifacts as CSV to standard output. Text is escaped so that a spreadsheet
 * does not evaluate it as a formula. */
#ifndef CLIENT_CLI_SUPPORT_ARTIFACT_CSV_H
#define CLIENT_CLI_SUPPORT_ARTIFACT_CSV_H

#include "client/lib/pairscore.h"

void artifact_csv_print_header(void);
void artifact_csv_print_row(const struct pairscore_value *artifact);

#endif
