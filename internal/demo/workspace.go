package demo

import (
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func addShopWorkspace(sim *slacksim.Sim) {
	workspace := readShopFile[struct {
		Users    []slacksim.User
		Group    slacksim.Group
		Channels []slacksim.Channel
	}]("workspace.yaml")
	for _, user := range workspace.Users {
		sim.SetUser(user)
	}
	sim.SetGroup(workspace.Group)
	for _, channel := range workspace.Channels {
		sim.SetChannel(channel)
	}
}

// addConfigWorkspace makes everyone and every channel that a config names, those of its defaults first.
func addConfigWorkspace(sim *slacksim.Sim, file *config.File) {
	var members []policy.Member
	groupSize := 2
	for _, gate := range append([]policy.Gate{file.Policy.Default()}, file.Policy.Gates()...) {
		votes := 0
		for i, stage := range gate.Stages {
			members = append(members, gate.Approvers(i, len(gate.Escalate))...)
			votes += stage.Quorum
		}
		groupSize = max(groupSize, votes)
	}
	members = append(members, file.Admins...)
	for _, name := range slices.Sorted(maps.Keys(file.Agents)) {
		members = append(members, file.Agents[name].Users...)
	}

	for _, member := range lists.Distinct(members) {
		addMember(sim, member, groupSize)
	}
	sim.SetUser(slacksim.User{ID: newID("U"), Name: "otto", RealName: "Otto Outsider", Title: "another company", Kind: slacksim.Outsider})
	for _, channel := range file.Channels() {
		if name, byName := strings.CutPrefix(channel, "#"); byName {
			sim.SetChannel(slacksim.Channel{ID: newID("C"), Name: name})
		} else {
			sim.SetChannel(slacksim.Channel{ID: channel, Name: strings.ToLower(channel)})
		}
	}
}

// addMember adds a person, or a user group with enough people to meet any quorum alone.
func addMember(sim *slacksim.Sim, member policy.Member, groupSize int) {
	const largestGroup = 25
	switch name := string(member); {
	case member.IsEmail():
		handle, _, _ := strings.Cut(name, "@")
		sim.SetUser(slacksim.User{ID: newID("U"), Name: handle, RealName: name, Email: name})
	case member.IsUserGroup():
		group := slacksim.Group{ID: name, Handle: strings.ToLower(name)}
		for i := range min(groupSize, largestGroup) {
			number := strconv.Itoa(i + 1)
			person := sim.SetUser(slacksim.User{ID: newID("U"), Name: group.Handle + "-" + number, RealName: "Member " + number + " of " + name})
			group.Members = append(group.Members, person.ID)
		}
		sim.SetGroup(group)
	default:
		sim.SetUser(slacksim.User{ID: name, RealName: name})
	}
}

// newID is random, so that no config names it.
func newID(prefix string) string { return prefix + rand.Text()[:10] }

// distinct drops repeats and keeps the order.
