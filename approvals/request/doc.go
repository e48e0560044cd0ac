// Package request is the state machine of a request. It does no I/O.
package request
