// Package admit shares a replica among its callers, so that none of them can
// starve another or hold up a click.
//
//   - Connections are kept below the limit on open files. At that limit the one
//     that has been silent longest is closed, unless it carries an agent's call.
//   - An agent's open calls, long polls included, leave room for other agents'.
//   - A large body waits, unread, for room in its agent's share of memory.
//   - Only a call that has a turn uses the processor and Redis. Slack's
//     deliveries need no turn, so they wait behind few calls however many come.
//
// All of it is local to the process, and none of it can let a call run.
package admit
