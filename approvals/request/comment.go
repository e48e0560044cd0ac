package request

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// The limits on comments, which are stored again with each change to their request.
const (
	// MaxComments is how many people may write on one request, and how many its agent may.
	MaxComments = 20
	// MaxCommentLength is in characters.
	MaxCommentLength = 3000
)

// Comment is something that an approver or the agent wrote under the card. It decides nothing.
type Comment struct {
	// By is a Slack user id, or "agent:NAME".
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// Where requests share a card or a thread, each gets a person's comment, and one of them writes
	// to Slack about it. That one names the others in CopiedTo, and theirs is a Copy.
	Copy     bool     `json:"copy,omitempty"`
	CopiedTo []string `json:"copied_to,omitempty"`

	// Threads are where a person wrote, or where the questions are that the agent answers.
	Threads []Message `json:"threads,omitempty"`
	// TS is a person's message in Slack.
	TS string `json:"ts,omitempty"`
	// Question is empty unless a person wrote to the agent.
	Question QuestionState `json:"question,omitempty"`
	// Excused is set once the person has been told not to wait for an answer.
	Excused bool `json:"excused,omitempty"`
	// Posted are the messages that show the agent's comment, one for each channel. One without a TS could not be posted.
	Posted []Message `json:"posted,omitempty"`
}

// QuestionState is how far a question has got.
type QuestionState string

// The states of a question.
const (
	QuestionNew      QuestionState = "new"
	QuestionRead     QuestionState = "read" // an agent that takes questions has fetched it
	QuestionAnswered QuestionState = "answered"
)

func cloneComments(comments []Comment) []Comment {
	return lists.Map(comments, func(c Comment) Comment {
		c.CopiedTo, c.Threads, c.Posted = slices.Clone(c.CopiedTo), slices.Clone(c.Threads), slices.Clone(c.Posted)
		return c
	})
}

// ByAgent reports whether the request's agent wrote the comment.
func (c Comment) ByAgent() bool { return c.TS == "" }

// Unanswered reports whether the comment is a question that the agent has yet to answer.
func (c Comment) Unanswered() bool { return c.Question == QuestionNew || c.Question == QuestionRead }

// Awaited reports whether a person has had neither an answer to the comment nor word that none is coming.
func (c Comment) Awaited() bool { return c.Unanswered() && !c.Excused && !c.Copy }

// Remark is a person's message in a card's thread.
type Remark struct {
	// By is the person as Slack's own payload names them.
	By       Person
	Thread   Message
	TS, Text string
	// Aside marks a message to other people, which the agent need not answer.
	Aside bool
	// Copy and CopiedTo are as in [Comment].
	Copy     bool
	CopiedTo []string
}

// TakesCommentFrom reports whether a person is one of the request's approvers, at any stage, or stands in for one.
// Nobody else may put words before the agent, or have it tell what it has read.
func (t *Transition) TakesCommentFrom(person Person) bool {
	if person = t.people.identify(person); t.r.Open() {
		t.applyPolicy()
		person = t.inRole(person)
	}
	return person.For.ID != "" || t.r.votedBy(person) || t.people.admits(person, allApprovers(t.r.Gate, t.r.Level))
}

// ErrNotApprover refuses a comment.
var ErrNotApprover = Refuse(Forbidden, "Only this request's approvers can ask the agent about it, so your message was not passed on.")

// Comment adds an approver's message, once however often Slack sends it.
func (t *Transition) Comment(remark Remark) error {
	r := t.r
	if slices.ContainsFunc(r.Comments, func(c Comment) bool { return c.TS == remark.TS && c.Threads[0] == remark.Thread }) {
		return nil
	}
	if !t.TakesCommentFrom(remark.By) {
		return ErrNotApprover
	}
	person := t.people.identify(remark.By)
	comment := Comment{By: person.ID, Text: remark.Text, Copy: remark.Copy, CopiedTo: remark.CopiedTo, Threads: []Message{remark.Thread}, TS: remark.TS}
	if !remark.Aside {
		comment.Question = QuestionNew
	}
	return t.addComment("commented", person, comment)
}

// Reply adds an outside agent's comment. It answers the questions that the agent has
// fetched, so that one which came meanwhile stays new, or else all of them.
func (t *Transition) Reply(text string) error {
	seen := len(t.r.Comments)
	for i, comment := range t.r.Comments {
		if comment.Question == QuestionRead {
			seen = i + 1
		}
	}
	return t.reply(text, seen, false)
}

// Answer adds a hosted agent's answer to a question, and to those before it.
func (t *Transition) Answer(text string, question Comment) error {
	i := slices.IndexFunc(t.r.Comments, func(c Comment) bool { return c.TS == question.TS && c.Unanswered() })
	if i < 0 {
		return nil
	}
	return t.reply(text, i+1, t.r.Comments[i].Copy)
}

// reply answers the questions among the first seen comments. A repeat of the agent's latest comment changes nothing.
func (t *Transition) reply(text string, seen int, isCopy bool) error {
	r := t.r
	reply := Comment{By: t.agent().ID, Text: strings.TrimSpace(text), Copy: isCopy}
	if n := len(r.Comments); n > 0 && r.Comments[n-1].ByAgent() && r.Comments[n-1].Text == reply.Text && !slices.ContainsFunc(r.Comments[:seen], Comment.Unanswered) {
		return nil
	}
	for _, comment := range r.Comments[:seen] {
		if comment.Unanswered() {
			reply.Threads = lists.Distinct(append(reply.Threads, comment.Threads...))
		}
	}
	if !r.Open() && reply.Threads == nil {
		return wrongStatus(r, "nobody is waiting for a comment")
	}
	if err := t.addComment("replied", t.agent(), reply); err != nil {
		return err
	}
	for i, comment := range r.Comments[:seen] {
		if comment.Unanswered() {
			r.Comments[i].Question = QuestionAnswered
		}
	}
	return nil
}

func (t *Transition) addComment(kind string, author Person, comment Comment) error {
	r := t.r
	sameSide := slices.DeleteFunc(slices.Clone(r.Comments), func(other Comment) bool { return other.ByAgent() != comment.ByAgent() })
	switch {
	case r.Erased():
		return &Error{Code: WrongStatus, Status: r.Status, Message: "The request's contents have been erased, so it takes no comments."}
	case comment.Text == "":
		return &Error{Code: Invalid, Field: "text", Message: "A comment needs some text, so this one was not passed on."}
	case utf8.RuneCountInString(comment.Text) > MaxCommentLength:
		return &Error{Code: TooLarge, Field: "text", Message: fmt.Sprintf("This is longer than %d characters, so it was not passed on. Write it shorter.", MaxCommentLength)}
	case len(sameSide) >= MaxComments:
		// TooMany would tell a client to try again.
		return &Error{Code: TooLarge, Field: "text", Message: fmt.Sprintf(
			"A request takes %d comments from people and as many from its agent, so this one was not passed on. The card still works.", MaxComments)}
	}
	comment.At = t.now
	r.Comments = append(r.Comments, comment)
	t.record(kind, author, Event{Message: comment.Text})
	return nil
}

// Questions counts the questions that people have asked, answered or not.
func (r *Request) Questions() (n int) {
	for _, comment := range r.Comments {
		if comment.Question != "" {
			n++
		}
	}
	return n
}

// HasNewQuestion reports whether there is a question that the agent has not fetched.
func (r *Request) HasNewQuestion() bool {
	return slices.ContainsFunc(r.Comments, func(c Comment) bool { return c.Question == QuestionNew })
}

// QuestionsRead notes that the agent has fetched its questions, and may answer.
func (t *Transition) QuestionsRead() {
	for i, comment := range t.r.Comments {
		if comment.Question == QuestionNew {
			t.r.Comments[i].Question = QuestionRead
		}
	}
}

// Excuse notes that the author of a comment need wait no longer for an answer.
func (t *Transition) Excuse(i int) { t.r.Comments[i].Excused = true }

// Unposted lists the threads that have yet to show a comment. One that answers no question goes under every card.
func (r *Request) Unposted(c Comment) []Message {
	if !c.ByAgent() || c.Copy || r.Erased() {
		return nil
	}
	threads := slices.Clone(c.Threads)
	if threads == nil {
		threads = lists.Map(r.LiveCards(), Card.Thread)
	}
	return slices.DeleteFunc(threads, func(thread Message) bool {
		return slices.ContainsFunc(c.Posted, func(posted Message) bool { return posted.Channel == thread.Channel })
	})
}

// ReplyPosted records a message that shows one of the agent's comments.
func (t *Transition) ReplyPosted(i int, posted Message) {
	t.r.Comments[i].Posted = append(t.r.Comments[i].Posted, posted)
}

// ReplyBlanked forgets a message that has been overwritten after an erasure.
func (t *Transition) ReplyBlanked(i int, blanked Message) {
	c := &t.r.Comments[i]
	c.Posted = slices.DeleteFunc(c.Posted, func(posted Message) bool { return posted == blanked })
}

// HasThreadWork reports whether something is still to be written in a card's thread, or taken out of it.
func (r *Request) HasThreadWork() bool {
	return slices.ContainsFunc(r.Comments, func(c Comment) bool {
		return c.Awaited() || len(r.Unposted(c)) > 0 || r.Erased() && len(c.Posted) > 0
	})
}

func (t *Transition) eraseComments() {
	for i := range t.r.Comments {
		t.r.Comments[i].Text, t.r.Comments[i].Question = erasedText, ""
	}
}
