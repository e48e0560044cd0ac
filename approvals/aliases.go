package approvals

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// Types that have moved to package request.
//
//nolint:revive // each is documented there
type (
	Call         = request.Call
	Callback     = request.Callback
	Card         = request.Card
	Claim        = request.Claim
	Click        = request.Click
	Code         = request.Code
	Decision     = request.Decision
	DecisionType = request.DecisionType
	Error        = request.Error
	Grant        = request.Grant
	Message      = request.Message
	Notice       = request.Notice
	NoticeKind   = request.NoticeKind
	Origin       = request.Origin
	Person       = request.Person
	Request      = request.Request
	Result       = request.Result
	Reviewed     = request.Reviewed
	StageTally   = request.StageTally
	Standing     = request.Standing
	Status       = request.Status
	Tally        = request.Tally
	Vote         = request.Vote
)

// These have moved to package request.
const (
	Approved         = request.Approved
	AskHuman         = request.AskHuman
	Bot              = request.Bot
	Cancelled        = request.Cancelled
	Deactivated      = request.Deactivated
	DecisionApprove  = request.DecisionApprove
	DecisionCancel   = request.DecisionCancel
	DecisionEdit     = request.DecisionEdit
	DecisionExpire   = request.DecisionExpire
	DecisionReject   = request.DecisionReject
	DecisionRespond  = request.DecisionRespond
	DecisionSettle   = request.DecisionSettle
	Expired          = request.Expired
	Failed           = request.Failed
	Forbidden        = request.Forbidden
	Frozen           = request.Frozen
	Guest            = request.Guest
	HoldNotice       = request.HoldNotice
	Invalid          = request.Invalid
	KeyReused        = request.KeyReused
	Lapsed           = request.Lapsed
	Member           = request.Member
	NotCreated       = request.NotCreated
	NotFound         = request.NotFound
	NoticeEscalated  = request.NoticeEscalated
	NoticeHeld       = request.NoticeHeld
	NoticeInvite     = request.NoticeInvite
	NoticeLink       = request.NoticeLink
	NoticeNudge      = request.NoticeNudge
	NoticeOutcome    = request.NoticeOutcome
	NoticeRemind     = request.NoticeRemind
	NoticeStage      = request.NoticeStage
	NoticeUndoFailed = request.NoticeUndoFailed
	NoticeUnknown    = request.NoticeUnknown
	Outsider         = request.Outsider
	Pending          = request.Pending
	ProposePlan      = request.ProposePlan
	Rejected         = request.Rejected
	RejectionHold    = request.RejectionHold
	Released         = request.Released
	RequestTask      = request.RequestTask
	Responded        = request.Responded
	ReviewOutput     = request.ReviewOutput
	Running          = request.Running
	Stale            = request.Stale
	Succeeded        = request.Succeeded
	TooLarge         = request.TooLarge
	TooMany          = request.TooMany
	Unavailable      = request.Unavailable
	Unknown          = request.Unknown
	WrongStatus      = request.WrongStatus
)

// These have moved to package request.
var (
	CodeOf   = request.CodeOf
	Statuses = request.Statuses
)

// Recorded is another name for Peek.
func (s *Service) Recorded(ctx context.Context, id string) (*Request, error) { return s.Peek(ctx, id) }
