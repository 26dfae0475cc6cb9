export * from "../approvals/js/page.js";
