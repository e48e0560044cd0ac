package approvals

import "github.com/gatepost-bot/gatepost/approvals/request"

// Status has moved to package request.
type Status = request.Status

// These have moved to package request.
const (
	Pending   = request.Pending
	Approved  = request.Approved
	Running   = request.Running
	Released  = request.Released
	Unknown   = request.Unknown
	Succeeded = request.Succeeded
	Failed    = request.Failed
	Rejected  = request.Rejected
	Responded = request.Responded
	Expired   = request.Expired
	Lapsed    = request.Lapsed
	Cancelled = request.Cancelled
)

// Statuses has moved to package request.
var Statuses = request.Statuses
