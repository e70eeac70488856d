// Loaded into the CLI, so that a table has a file slice from yesterday without the test waiting a day.
const now = Date.now;
Date.now = () => now() - 24 * 3600 * 1000;
