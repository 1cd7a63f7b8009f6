/*
 * A thread of the clerk that tells the daemon who has a file locked while an order drags on. Only
 * the clerk's own process can ask for that without being shown its own locks.
 */
#pragma once

/* Without a thread the clerk works all the same. */
void lookout_start(void);

/* Until the next call. -1 is no file. */
void lookout_watch(int fd);
