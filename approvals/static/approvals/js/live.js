export * from "../../js/live.js";
