import { Gatepost } from "gatepost";

const gatepost = new Gatepost({
  onQuestion(question, request) {
    console.log(`heard ${question.text}`);
    if (question.text === "Sure?") throw new Error("no model");
    return `${request.tool} answers ${question.by}`;
  },
});
console.log(await gatepost.run({ tool: "refund" }, { amount: 80 }, ({ amount }) => `refunded ${amount}`));
