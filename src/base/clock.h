/* Time, in seconds. */
#pragma once

/* For deadlines and durations: never steps back. */
double clock_monotonic(void);

/* For records: seconds since 1970. */
double clock_unix(void);
