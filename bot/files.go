package bot

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slack-go/slack"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// How much of a message's files the model gets.
const (
	maxFiles         = 10
	maxTextBytes     = 64 << 10
	maxAttachedBytes = 128 << 10
	maxImageBytes    = 2 << 20
	// maxImageSide is the most pixels that Anthropic takes.
	maxImageSide = 8000
)

// sharedFile is a file, with words for how it came into the thread.
type sharedFile struct {
	agent.File
	how string
}

func (r *reading) readFiles(ctx context.Context, files []sharedFile) {
	var seen []string
	files = slices.DeleteFunc(files, func(file sharedFile) bool {
		seen = append(seen, file.ID)
		return slices.Index(seen, file.ID) < len(seen)-1
	})
	for _, file := range files[:min(len(files), maxFiles)] {
		var info *slack.File
		err := twice(ctx, func() (err error) {
			info, _, _, err = r.slack.api.GetFileInfoContext(ctx, file.ID, 0, 0)
			return err
		})
		switch {
		case slackerr.Code(err) == "missing_scope":
			r.leaveOut(quotedName(cmp.Or(file.Name, file.ID)), whyNot(missingScopeError("files:read")))
		case err != nil:
			r.leaveOut(quotedName(cmp.Or(file.Name, file.ID)), whyNot(err))
		default:
			name := quotedName(cmp.Or(info.Name, info.Title, file.ID))
			if why := r.readFile(ctx, info, "the file "+name+", "+file.how); why != "" {
				r.leaveOut(name, why)
			}
		}
	}
	if rest := files[min(len(files), maxFiles):]; len(rest) > 0 {
		names := lists.Join(rest[:min(len(rest), maxFiles)], ", ", func(file sharedFile) string { return quotedName(file.Name) })
		r.leaveOut(figures.Count(len(rest), "more file")+" ("+names+")", fmt.Sprintf("the agent reads %d at a time", maxFiles))
	}
}

const notReadable = "the agent reads only text files and images. Save it as text or CSV, or paste what matters"

// readFile adds a file to the briefing, or says why not.
func (r *reading) readFile(ctx context.Context, file *slack.File, about string) (whyLeftOut string) {
	family, _, _ := strings.Cut(file.Mimetype, "/")
	switch {
	case file.IsExternal || file.Mode == "external":
		return "it is kept outside Slack. Upload a copy"
	case file.URLPrivate == "":
		return "Slack no longer has it, or hides it from the app"
	case family == "audio" || family == "video":
		return "the agent cannot hear or watch recordings. Write what matters"
	case family == "image" && file.Mimetype != "image/svg+xml":
		return r.readImage(ctx, file, about)
	case file.Mimetype == "application/pdf" || file.Mimetype == "application/rtf" || file.Mimetype == "text/rtf":
		return notReadable // they can pass for text
	}
	const enough = 2*maxTextBytes + 16 // in UTF-16 too, to see that there is more
	data, why := r.download(ctx, file.URLPrivate, enough)
	if why != "" {
		return why
	}
	text := decodeText(data, len(data) == enough)
	switch {
	case strings.ContainsRune(text, 0):
		return notReadable
	case strings.TrimSpace(text) == "":
		return "it is empty"
	}
	r.attach(about, text, len(data) == enough)
	return ""
}

// decodeText reads UTF-8, UTF-16 with its byte-order mark, and otherwise what Excel and Notepad save in the West.
// If data was cut, it may end within a character.
func decodeText(data []byte, cut bool) string {
	unmarked := unicode.UTF8
	if invalid := len(data) - len(bytes.ToValidUTF8(data, nil)); invalid >= utf8.UTFMax || invalid > 0 && !cut {
		unmarked = charmap.Windows1252
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data) // what it cannot decode, it replaces
	return string(text)
}

// attach quotes as much of a text as fits. partial is set if that is already only the start.
func (r *reading) attach(about, text string, partial bool) {
	room := min(r.textRoom, maxTextBytes)
	if len(text) > room || partial {
		r.leaveOut("Some or all of "+about, fmt.Sprintf("the agent reads the first %d KiB of a text, and %d KiB at a time", maxTextBytes>>10, maxAttachedBytes>>10))
		text = strings.ToValidUTF8(text[:min(room, len(text))], "") + "\n" + outcome.Prefix + "Cut here."
	}
	if room > 0 {
		r.textRoom = max(0, r.textRoom-len(text))
		r.Attached = append(r.Attached, agent.Quote{About: "The text of " + about, Text: text})
	}
}

// readImage takes Slack's smaller copy of a picture that is too large, or of a type that models do not know.
func (r *reading) readImage(ctx context.Context, file *slack.File, about string) (whyLeftOut string) {
	unfit := fmt.Sprintf("the agent takes PNG, JPEG, GIF and WebP images of up to %d MiB", maxImageBytes>>20)
	address := file.URLPrivate
	if file.Size > maxImageBytes || max(file.OriginalW, file.OriginalH) > maxImageSide || !slices.Contains(llm.ImageTypes, file.Mimetype) {
		address = file.Thumb1024
	}
	switch {
	case len(r.Images) >= r.posted.ImageRoom:
		return fmt.Sprintf("a conversation holds at most %d images", agent.MaxImages)
	case address == "":
		return unfit
	}
	data, why := r.download(ctx, address, maxImageBytes+1)
	// A provider refuses a picture that is not of the type given, whatever its name says.
	mediaType := http.DetectContentType(data)
	if why != "" || len(data) > maxImageBytes || !slices.Contains(llm.ImageTypes, mediaType) {
		return cmp.Or(why, unfit)
	}
	r.Images = append(r.Images, agent.Image{About: about, Image: llm.Image{Type: mediaType, Data: data}})
	return ""
}

func (r *reading) download(ctx context.Context, address string, limit int64) (data []byte, whyLeftOut string) {
	if !isFileHost(r.slack.env.SlackAPIURL, address) {
		return nil, "it is not on Slack's own file host. Upload a copy"
	}
	err := twice(ctx, func() (err error) {
		data, err = r.slack.get(ctx, address, limit)
		return err
	})
	if err != nil {
		return nil, whyNot(err)
	}
	return data, ""
}

// isFileHost reports whether an address may be sent the bot's token: Slack's file host, which
// is beside its API, or the host of the API itself, which has the token anyway.
func isFileHost(apiURL, address string) bool {
	api, apiErr := url.Parse(apiURL)
	file, err := url.Parse(address)
	if apiErr != nil || err != nil || file.User != nil || !strings.HasPrefix(path.Clean(file.Path), "/files-") {
		return false
	}
	return file.Scheme == api.Scheme && file.Host == api.Host ||
		file.Scheme == "https" && (file.Host == "files.slack.com" || api.Host == "slack-gov.com" && file.Host == "files.slack-gov.com")
}
