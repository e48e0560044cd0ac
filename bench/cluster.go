package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/report"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/subject"
)

// cluster shows how work is shared, and not how fast: all six processes have the same cores.
// Agents go to the replicas in turn, and each click goes to another replica than its agent's.
func (l *lab) cluster(ctx context.Context) error {
	const size = 3
	return l.withGatepost(ctx, subject.Layout{Cluster: size}, func(ctx context.Context, r *rig.Rig, g *subject.Gatepost) error {
		outcome, err := g.Cycles(ctx, load.Plan{Workers: subject.AtOnce, For: l.length})
		if err != nil {
			return err
		}
		var partitions, keys, cards [size]float64
		for i, node := range r.Redis {
			names, err := node.Names(ctx, "*{*}*")
			if err != nil {
				return err
			}
			partitions[i], keys[i], cards[i] = float64(countTags(names)), float64(len(names)), float64(g.Slack.Posted(g.Replicas[i].SlackPath))
		}
		table := l.report.Table(fmt.Sprintf("Three replicas on a Redis Cluster of three nodes, after %s cycles", report.Number(float64(len(outcome.Latencies)))))
		keyShares, cardShares := percentages(keys[:]), percentages(cards[:])
		for i, name := range [size]string{"First", "Second", "Third"} {
			table.Add(name, "The node's partitions", partitions[i])
			table.Add(name, "The node's share of the keys, %", keyShares[i])
			table.Add(name, "The replica's share of the cards posted, %", cardShares[i])
		}
		l.report.Target("Partitions on the fullest node", []float64{slices.Max(partitions[:])}, report.AtMost, 6)
		l.report.Target("Partitions on the emptiest node", []float64{slices.Min(partitions[:])}, report.AtLeast, 5)
		l.report.Target("The idlest replica's share of the cards, %", []float64{slices.Min(cardShares)}, report.AtLeast, 20)
		return nil
	})
}

// countTags counts the different hash tags of some keys.
func countTags(keys []string) int {
	tags := map[string]bool{}
	for _, key := range keys {
		tags[key[strings.Index(key, "{"):strings.Index(key, "}")]] = true
	}
	return len(tags)
}

func percentages(parts []float64) (shares []float64) {
	var whole float64
	for _, part := range parts {
		whole += part
	}
	for _, part := range parts {
		shares = append(shares, 100*part/whole)
	}
	return shares
}
