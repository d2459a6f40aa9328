/*
 * A claim is a file FOLDER.claim, locked for as long as a scratch folder is in use. One that is not locked marks a
 * folder that a killed kerncost has left. kerncost/temporary.py keeps the same files on the controller.
 */
#ifndef KERNCOST_CLAIMS_H
#define KERNCOST_CLAIMS_H

/* Claims a folder. Returns the locked file, or -1. A folder without a claim is never taken for abandoned. */
int claim_take(const char *folder);
void claim_release(const char *folder, int claim);
/* Calls discard for each of this user's and this host's abandoned folders whose path starts with prefix. */
void claims_clear_abandoned(const char *prefix, void (*discard)(const char *folder));

#endif
