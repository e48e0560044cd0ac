package upstream

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// pipe is the link to a server over stdio.
type pipe struct {
	server *Server
	child  *tools.Child
	// turn is a lock on the child's input that a writer can give up waiting for.
	turn chan struct{}
}

func newPipe(s *Server, stderr io.Writer) (*pipe, error) {
	child, err := tools.Spawn(s.Config, stderr)
	return &pipe{server: s, child: child, turn: make(chan struct{}, 1)}, err
}

func (p *pipe) read() {
	defer p.server.end()
	for lines := rpc.Lines(p.child.Stdout, tools.MaxMessage); lines.Scan(); {
		// Many servers print a banner, which is no message.
		if m, err := rpc.Parse(lines.Bytes()); err == nil {
			p.server.receive(m, guessRequest(m))
		}
	}
}

// guessRequest makes up for stdio, which does not say what request a message is
// about. A wrong guess only takes the message to the client on another stream.
func guessRequest(m rpc.Message) func(*request) bool {
	switch {
	case m.Method == "notifications/progress":
		token := rpc.Members(m.Params).Get("progressToken")
		return func(r *request) bool { return bytes.Equal(r.progressToken, token) }
	case strings.HasSuffix(m.Method, "/list_changed"), m.Method == "notifications/resources/updated":
		return withID(nil)
	default:
		return func(r *request) bool { return r.via != nil }
	}
}

func (p *pipe) send(ctx context.Context, m rpc.Message) error {
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return &Failure{true, "The server is not reading its input."}
	}
	written := make(chan error, 1)
	go func() {
		_, err := p.child.Stdin.Write(append(m.Bytes(), '\n'))
		<-p.turn
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return &Failure{true, "The server has exited."}
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pipe) close() Exit {
	status := p.child.Stop()
	_ = p.child.Stdout.Close()
	return Exit{Status: status, LastWords: p.child.LastWords()}
}
