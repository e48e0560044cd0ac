package report

import (
	_ "embed" // the page
	"html/template"
	"io"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// WritePage writes the report as one HTML page, which has no script and fetches nothing.
func (r *Report) WritePage(out io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"number": figures.Number, "share": figures.Share, "segments": segments,
		"style": func() template.CSS { return template.CSS(pageStyle) },
		"code":  func(text string) []string { return strings.Split(text, "`") },
		"odd":   func(i int) bool { return i%2 == 1 },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(out, struct {
		*Report
		Charts []chart
		Tables []pageTable
	}{
		r, []chart{r.timelineChart(), r.waitChart()},
		[]pageTable{{"Rule", r.Rules, true}, {"Tool", r.Tools, true}, {"Approver", r.Approvers, false}},
	})
}

type pageTable struct {
	Of        string
	Rows      []Row
	WithCalls bool
}
