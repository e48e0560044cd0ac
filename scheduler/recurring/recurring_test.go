package recurring

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestAPostOutlivesAnOldConfigAndRemembersWhatItSent(t *testing.T) {
	t.Parallel()
	ctx, db, id := t.Context(), storetest.Open(t, testenv.Redis(t)), store.DerivedID(jobs.Digest, 0)
	var setting *config.Digest
	var remembered []string
	post := Post{
		Store: db, Kind: jobs.Digest, Grace: 3 * time.Hour, Setting: func() *config.Digest { return setting },
		Send: func(_ context.Context, o Occasion) (string, error) {
			remembered = append(remembered, o.Posted)
			return o.Posted + "x", nil
		},
	}
	hourly, yearly := &config.Digest{Schedule: cron.Every(time.Hour)}, &config.Digest{Schedule: cron.Every(365 * 24 * time.Hour)}
	for _, setting = range []*config.Digest{hourly, nil, yearly, hourly} {
		if err := store.Update(ctx, db, id, func(h *head) []store.Job { h.Served = time.Unix(1, 0); return nil }); err != nil {
			t.Fatal(err)
		}
		if again, err := post.Serve(ctx, id); err != nil || again.IsZero() || again.After(db.Now().Add(2*lookAgain)) {
			t.Errorf("under %+v the job comes again at %v: %v", setting, again, err)
		}
	}
	if !slices.Equal(remembered, []string{"", "x"}) {
		t.Errorf("the posts were told of %q", remembered)
	}
}
